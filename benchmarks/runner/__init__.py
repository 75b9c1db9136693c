"""How fast runs and pages are, through a real worker, web server and database."""
