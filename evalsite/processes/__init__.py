"""The long-running processes: the web server, the django-q2 cluster and its supervisor."""
