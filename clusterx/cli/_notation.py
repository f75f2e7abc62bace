"""How people write numbers and gaps. The patterns suit both Python's engine and Arrow's."""

import re

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", ".")
CURRENCIES = "$€£¥₹"
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
MINUS = "\N{MINUS SIGN}"
_GROUPING = SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"


def grouping_marks(decimal: str) -> str:
    return _GROUPING + ("," if decimal == "." else ".")


def number_pattern(decimal: str, currencies: str = CURRENCIES) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping_marks(decimal)}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    sign, space, money = f"[-+{MINUS}]?", f"[{SPACES}]?", f"[{currencies}]"
    amount = f"(?:{money}{space})?{digits}|{digits}{space}{money}"
    return (
        f"{sign}(?:{digits}(?:[eE][-+]?[0-9]+|{space}%)|{amount})"
        f"|{money}{space}{sign}{digits}|[(](?:{amount})[)]|{digits}-"
    )


ANY_NUMBER = f"{number_pattern('.')}|{number_pattern(',')}"
_ANY_NUMBER = re.compile(ANY_NUMBER)


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    """Neither a number nor a gap."""
    return cell.strip().lower() not in MISSING and not is_number(cell)
