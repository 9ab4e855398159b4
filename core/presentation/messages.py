"""What Python tells the browser, field by field. Templates and scripts read these by name."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from batchlab.core.coursework.exercises import Verdict

SIDE_NAMES = ("a", "b")  # In a picture, whatever the sides are: the upper, then the lower.
BOUNDS = ("memory", "compute", "overhead")  # What can take most of a step's time.

Changes = Mapping[str, str | None]  # To a page's query. None takes a parameter out.
Columns = dict[str, list[Any]]  # The data of one Bokeh source.


class Axis(TypedDict):
    range: tuple[float, float]
    ticks: list[tuple[float, str]]
    label: str


class Meaning(TypedDict, total=False):
    """What a place in a figure stands for."""

    tip: str
    request: int
    go: Changes  # What a click there changes.
    chosen: bool  # The keyboard starts here.
    answer_end: float  # Where the request's last token is, if it is in this bar.


class Spot(Meaning):
    box: tuple[float, float, float, float]  # Left, right, bottom and top.


class Plot(TypedDict):
    x: Axis
    y: Axis
    sources: dict[str, Columns]
    spots: list[Spot]
    go: Changes  # What the `go` of all its spots have in common.


class KeyEntry(TypedDict):
    name: str
    look: str


class TextTable(TypedDict):
    head: list[str]
    rows: list[list[str]]
    more: NotRequired[str]


class ChartPlot(Plot):
    caption: str
    warning: str
    key: list[KeyEntry]
    table: TextTable


class GridLine(TypedDict):
    """A column or a row of a heat map, from `at` to `at` + 1."""

    at: int
    name: str
    go: Changes
    chosen: bool


class Grid(TypedDict):
    """The browser makes a spot of each cell. Sent one by one, they cost as much as their runs."""

    columns: list[GridLine]
    rows: list[GridLine]
    name: str
    texts: list[list[str]]  # By column, then by row.


class HeatPlot(ChartPlot):
    grid: Grid


class NoChart(TypedDict):
    empty: str  # Why there is none.


class StepColumns(TypedDict):
    """A list for each field, with an entry for each step that the pointer can be on."""

    left: list[float]
    right: list[float]
    step: list[int]
    ms: list[float]
    tokens: list[int]
    bound: list[int]  # An index into `BOUNDS`.
    held: list[int]
    filled: list[float]
    replica: NotRequired[list[int]]


class Label(TypedDict):
    """A name for what lies in a box. The browser takes the first of the texts that fits."""

    kind: str
    box: tuple[float, float, float, float]
    texts: list[str]


class FleetLayout(TypedDict):
    bands: list[tuple[float, float]]  # Each replica's bottom and top.
    router: float  # The middle of its row.
    height: float  # Times that of a timeline with one replica.


class LanePlot(Plot):
    side: str
    floors: dict[str, float]  # Where the y axis starts, by which strips show: none, telling or all.
    labels: list[Label]
    peaks: Axis
    steps: StepColumns
    step_length: float  # Of a step that only decodes, in the axis's unit.
    dots_in_a_step: int  # At most.
    fleet: NotRequired[FleetLayout]
    longest_name: NotRequired[str]  # Of a replica on either side. Both leave room for it.


class OverviewPlot(Plot):
    whole: float
    window: tuple[float, float]
    whole_run: Changes
    on_the_other_axis: Changes  # The same window, if the reader has moved it.
    caption: str
    showing: str


Charts = dict[str, ChartPlot | NoChart | LanePlot | OverviewPlot]


class Frames(TypedDict):
    """One side's counters. From each place in `at` until the next, they have these values."""

    at: list[float]
    queue: list[str]
    steps: list[int]
    is_running: list[int]  # 0 while the server is idle.
    done: list[str]
    waiting: list[int]
    tokens: list[int]
    utilisation: list[str]
    latency: list[str]


class Playback(TypedDict):
    start: float
    end: float
    queue: tuple[float, float]  # The bottom and top of its band.
    unit: str
    seconds: float
    clock: list[tuple[float, float]]  # Places and their times. In between, time runs evenly.
    every_step: bool
    stops: list[float]
    frames: dict[str, Frames]
    opens_at: NotRequired[float]  # Where the playhead starts, if not at the end.


class Chip(TypedDict):
    """A request, as it is named and coloured everywhere."""

    name: str
    colour: int


class Actor(Chip):
    question: str
    answer: str  # A word for each token.


class Cue(TypedDict):
    """From `at` on, a request is in this state."""

    at: float
    state: str
    place: int  # Its slot's row, or in the queue its turn to be admitted.
    replica: NotRequired[int]  # Whose queue that is, if not the first's.


class Guess(TypedDict):
    """The drafts that one step checks: those that will be accepted, and then the others."""

    at: float
    judged: float
    until: float
    right: str
    wrong: str


class Part(TypedDict):
    cues: list[Cue]
    tokens: list[float]  # When each comes out.
    guesses: NotRequired[list[Guess]]
    verdict: NotRequired[str]  # In a chat, once it is done.


class Script(TypedDict):
    rows: list[tuple[float, float]]  # Each slot's bottom and top,
    seats: list[str]  # and its name.
    queues: list[tuple[float, float]]  # By replica.
    parts: list[Part]  # One for each actor.


class Cast(TypedDict):
    actors: list[Actor]
    scripts: dict[str, Script]


class Loop(TypedDict):
    """A scheduler's source, and by step the indices of the lines that ran and that acted."""

    lines: list[str]
    ran: list[list[int]]
    acted: list[list[int]]


class LaneKeyEntry(KeyEntry):
    strip: str  # If it belongs to a strip, the least of a lane's `floors` that shows that.


class Cell(TypedDict):
    side: str
    text: str
    bar: float


class VersusRow(TypedDict):
    key: str
    applies: bool  # Whether it is among "all figures" of these sides.
    name: str
    help: str
    a: Cell
    b: Cell
    ratio: str
    outcome: str


class ShapeRow(Chip):
    new: int
    padding: int
    rest: int


class Shapes(TypedDict):
    caption: str
    flat: list[ShapeRow]
    rows: list[ShapeRow]
    more: str


class Block(TypedDict):
    tip: str
    name: NotRequired[str]
    colour: NotRequired[int]
    filled: NotRequired[float]
    cache: NotRequired[str]  # If it is not plainly held: shared, cached, evicted or lent.


class PoolPicture(TypedDict):
    caption: str
    description: str
    blocks: list[Block]
    key: list[KeyEntry]


class StepRange(TypedDict):
    index: int
    last: int


class Choice(TypedDict):
    value: int
    name: str


class Sentence(TypedDict):
    text: str
    by_scheduler: bool


class CodeLine(TypedDict):
    code: str
    lit: bool


class Bound(TypedDict):
    """One of the things that can bound a step: memory, compute or overhead."""

    name: str
    sum: str
    time: str
    bar: float
    bounds: bool


class Arithmetic(TypedDict):
    bounds: list[Bound]
    caption: str


class Mechanism(TypedDict):
    """One step's two bars. Lengths are shares of the scale."""

    bounds: list[Bound]
    step: float
    step_time: str
    each: str


class BarPiece(TypedDict):
    look: str
    size: float
    text: str
    colour: int | None


class BarRow(TypedDict):
    name: str
    note: str
    pieces: list[BarPiece]
    value: str


class BarGroup(TypedDict):
    title: str
    rows: list[BarRow]
    scale: float  # The size that fills a row.


class ExpertGrid(TypedDict):
    """One layer, in a step of some requests."""

    name: str
    experts: list[bool]  # Whether each is read.
    read: str
    time: str
    pace: str


class TokenId(TypedDict):
    text: str
    draft: str  # accepted or rejected, if it is one.


class RaggedGroup(Chip):
    ids: list[TokenId]
    positions: list[str]
    bounds: list[int]
    table: list[str]


class Ragged(TypedDict):
    groups: list[RaggedGroup]
    has_drafts: bool
    more: str


class TokenPair(TypedDict):
    batched: int
    alone: int
    differs: bool


class OutputRow(Chip):
    settings: str
    broken: bool
    verdict: str
    tokens: list[TokenPair]
    cut_before: bool
    cut_after: bool


class Outputs(TypedDict):
    rows: list[OutputRow]
    caption: str


class Suggestion(TypedDict):
    label: str
    go: Changes


class Offer(TypedDict):
    """Other traffic, on which an effect shows."""

    why: str
    choices: list[Suggestion]


class Brief(TypedDict):
    title: str
    text: str
    goal: str
    hints: list[str]
    acted: list[int]  # The numbers of the lines that acted in the step on show.


class Fitted(TypedDict):
    go: Changes
    told: str
    warnings: list[str]


class SideName(TypedDict):
    key: str
    label: str
    about: str


class Picture(TypedDict, total=False):
    """All that a view shows of one state. Each view fills in its own part."""

    # Every view.
    setting: str
    hardware: str
    engine: str
    warnings: list[str]  # What the figures leave out. Only these are shown in red.
    notes: list[str]
    sides: dict[str, SideName]
    has_own_sides: bool
    headline: str
    price: str
    nothing: bool  # No request can run.
    charts: Charts
    # Timelines.
    key: list[LaneKeyEntry]
    rows: list[VersusRow]
    telling_rows: list[str]  # The keys of those that show until the reader asks for others.
    many: bool
    in_rows: bool  # Whether each request has a bar of its own.
    is_still: bool  # Whether it lacks what only playback, the pointer and Details need.
    playback: Playback
    cast: Cast | None
    loops: dict[str, Loop]
    stories: dict[int, str]
    requests: TextTable
    editable: list[list[str]]  # Each request's name, arrival, prompt and answer, if they are few.
    verdict: Verdict
    standing: str
    # One step.
    step: StepRange
    decisions: list[Sentence]
    listing: list[CodeLine]
    replicas: list[Choice]  # These three are for a fleet.
    replica: int
    router: list[CodeLine]
    arithmetic: Arithmetic
    ragged: Ragged
    shapes: Shapes
    pool: PoolPicture
    outputs: Outputs | None
    unexecuted: str
    # A real run beside its simulation.
    errors: TextTable
    has_loads: bool  # Whether it shows means over load, and not single requests.
    replayed: list[str]  # What was taken from the file, and what was assumed.
    what_if: Changes
    # The lab.
    challenge: Brief
    # Why batch at all.
    mechanism: Mechanism
    # The lesson's other pictures.
    bars: list[BarGroup]
    bar_key: list[KeyEntry]
    grids: list[ExpertGrid]
    # Explore.
    asking: dict[str, bool]  # The one question that is on show.
    answer: str
    offer: Offer | None
    measures: dict[str, str]
    comparing: str
    progress: float
    done: bool


class Fault(TypedDict):
    """A bad cell in the table of requests."""

    row: int
    column: int
    text: str


class Departure(TypedDict):
    """A setting that is not the preset's, and has no control in sight."""

    key: str
    text: str
    go: Changes  # These take it back.


class Controls(TypedDict):
    """What the browser needs to set the URL and the controls."""

    query: dict[str, str]
    alerts: list[str]
    faults: list[Fault]
    values: dict[str, Any]
    shown: dict[str, Any]
    disabled: dict[str, str]  # Each with the reason.
    lower_only: list[str]  # The options whose controls edit the lower side.
    departures: list[Departure]
    cut: str
    is_altered: bool  # Whether a scene no longer shows what its text speaks of.
    own: list[dict[str, str]]  # Further choices for a menu: each one's option, name and label.
