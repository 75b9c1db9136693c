"""Prints results as a Markdown table, with a column for each database."""

# Each result, by its measure and target.
Cells = dict[tuple[str, str], str]


def print_table(columns: dict[str, Cells]) -> None:
    print("| Measure | Target |", *(f"{name} |" for name in columns))
    print("|---" * (2 + len(columns)) + "|")
    for row in dict.fromkeys(row for cells in columns.values() for row in cells):
        print("| {} | {} |".format(*row), *(f"{cells.get(row, '')} |" for cells in columns.values()))
