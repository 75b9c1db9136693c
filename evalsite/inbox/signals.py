from django.dispatch import Signal

# Sent inside the transaction, under the inbox's lock, with the `flow` and the `ids` of new or changed conversations.
conversations_changed = Signal()
