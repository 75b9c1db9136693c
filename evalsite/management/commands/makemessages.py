from django.core.management.commands import makemessages


class Command(makemessages.Command):
    # Where `_` is Django's own, a stored sentence is made with `phrase`.
    xgettext_options = [*makemessages.Command.xgettext_options, "--keyword=phrase"]
