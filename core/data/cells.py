"""What the text of a table's cell means, where reading a file and applying a model have to agree."""

MISSING = frozenset(
    {
        "",
        "?",
        "-",
        "--",
        "\u2013",
        "\u2014",
        ".",
        "na",
        "n/a",
        "n.a.",
        "<na>",
        "nan",
        "nat",
        "null",
        "none",
        r"\n",
    }
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
"""In a feature column, these stand for a missing value, in any letter case. In labels and ids they do not."""
