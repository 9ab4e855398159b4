"""The lesson's simplest picture: rows of boxes to one scale, which the page lays out in HTML."""

from batchlab.core.presentation.messages import BarGroup, BarPiece, BarRow

LETTER = 0.02  # Of a row's width, on a phone.


def piece(look: str, size: float, text: str = "", colour: int | None = None) -> BarPiece:
    """The stylesheet knows the looks. That of a request also has its colour."""
    return {"look": look, "size": round(size, 3), "text": text, "colour": colour}


def row(name: str, *pieces: BarPiece, value: str = "", note: str = "") -> BarRow:
    shown = [each for each in pieces if each["size"] > 0]
    return {"name": name, "note": note, "pieces": shown, "value": value}


def to_one_scale(groups: dict[str, list[BarRow]]) -> list[BarGroup]:
    """By their titles. The longest row fills the width, and a text that would not fit goes."""
    rows = [each for rows in groups.values() for each in rows]
    longest = max(sum(part["size"] for part in each["pieces"]) for each in rows)
    for part in (part for each in rows for part in each["pieces"]):
        if part["size"] < LETTER * len(part["text"]) * longest:
            part["text"] = ""
    return [{"title": title, "rows": rows, "scale": longest} for title, rows in groups.items()]
