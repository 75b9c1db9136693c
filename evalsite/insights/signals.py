from django.dispatch import Signal

# Sent with the `flow` after each update of its topics, in the worker or the command, outside any transaction.
topics_updated = Signal()
# Sent inside the transaction with the topic that stays (`into`) and the `others`, which are about to be deleted.
topics_merging = Signal()
