"""The words that a drafter guesses in playback. The wrong ones are made up, as the answers are."""

from itertools import cycle, islice

from batchlab.core.presentation.messages import Guess
from batchlab.core.presentation.timeline.answers import answer_of
from batchlab.core.presentation.timeline.tokens import Token
from batchlab.core.presentation.timeline.track import Timeline

JUDGED_AFTER = 0.5  # Of its step, so that there is time to see both the guess and the verdict.

_WRONG_WORDS = ("the", "very", "of", "some", "and", "never", "a", "quite", "with", "more", "but")


def guesses_of(track: Timeline, request: int, tokens: list[Token]) -> list[Guess]:
    answer = answer_of(request, track.run.traffic.output_tokens[request])
    guesses, written = list[Guess](), 0
    for token in tokens:
        if token.accepted or token.rejected:
            right = answer[written + token.accepted :][:1]
            others = (word for word in cycle(_WRONG_WORDS) if [word] != right)
            start, end = token.track.left(token.step), token.track.right(token.step)
            first = written + request
            guess = Guess(
                at=start,
                judged=start + JUDGED_AFTER * (end - start),
                until=end,
                right=" ".join(answer[written : written + token.accepted]),
                wrong=" ".join(islice(others, first, first + token.rejected)),
            )
            guesses.append(guess)
        written += token.emitted
    return guesses
