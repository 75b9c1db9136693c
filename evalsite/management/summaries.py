"""What each command does. It is apart from the commands so that `evalsite --help` need not import them."""

COMMANDS = {
    "demo": "Starts a sample workspace, in a data folder of its own. It needs no key.",
    "serve": "Starts the web server, with workers.",
    "worker": "Starts workers that play runs. Several, on any hosts, can share a PostgreSQL database.",
    "load": "Creates or updates, by name, what a suite file holds: all of it or nothing.",
    "dump": "Prints a flow and its evaluations as a suite file.",
    "add-simulations": "Adds simulations from a CSV or XLSX file to an evaluation: all of them or none.",
    "add-articles": "Adds articles from files to a flow's draft. One with the same title and locale is replaced.",
    "index-articles": "Indexes a draft's articles now, and may download the embedding model. Exits 2 if it cannot.",
    "test-search": "Counts how often the search finds the right article for a sheet of questions. Lists the misses.",
    "add-trace-token": "Makes a token that can send traces to a flow, and prints it.",
    "run": "Runs an evaluation against the draft and waits. Exits 0 if it passed, 1 if a case failed, otherwise 2.",
    "show": "Prints a run's result.",
    "cancel": "Cancels a run. Its finished cases are kept.",
    "compare": "Compares two runs. Exits 1 if a simulation broke or got worse, and 2 if errors hide the answer.",
    "publish": "Publishes a flow's draft.",
    "ingest": "Imports real conversations into a flow's inbox.",
    "conversations": "Prints a flow's inbox as JSON Lines.",
    "usage": "Prints this month's use of the quota, and its spending.",
    "backup": "Writes the database and the keys to one file. The site may stay running.",
    "restore": "Restores the database and the keys from a backup. Stop the site first.",
}
