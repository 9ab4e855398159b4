"""The ways in which input is refused. Each message is one sentence, fit to show to a user."""


class InputError(ValueError):
    """Something that the user gave cannot be used."""


class OptionError(InputError):
    """A bad option. `names` lists the options to blame, the likeliest first.

    The message names options as a link or a command does, and `on_screen` as the page labels them.
    """

    def __init__(self, message: str, names: tuple[str, ...] = (), on_screen: str = "") -> None:
        super().__init__(message)
        self.names = names
        self.on_screen = on_screen or message


class TooLargeError(InputError):
    """The input is sound, but past a stated limit."""


class SchedulerError(InputError):
    """A mistake in a scheduler. The message is the sentence alone, and the rest says where."""

    def __init__(
        self, sentence: str, file: str = "", line: int | None = None, frames: str = ""
    ) -> None:
        super().__init__(sentence)
        self.sentence, self.file, self.line = sentence, file, line
        self.frames = frames  # The file's own part of the traceback, as Python prints one.
        if self.place:
            self.add_note(frames.rstrip() or f"  In {self.place}")

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    @property
    def with_place(self) -> str:
        return f"{self.place}: {self}" if self.place else str(self)


class TimeUpError(SchedulerError):
    """A scheduler took too long, so it is not worth trying on other traffic."""


def quoted(value: object, most: int = 40) -> str:
    """A user's value for a message: short, on one line, and without control characters."""
    try:
        text = str(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "a huge number"
    return repr(text if len(text) <= most else text[:most] + "…")
