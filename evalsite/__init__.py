"""The project: settings, routes, the command line, suite files and the demo."""
