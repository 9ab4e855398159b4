"""Made-up questions and answers, so that playback can write a word for each token."""

from itertools import cycle

LONGEST_QUESTION = 32  # In tokens. A longer prompt must hold more than its question.

# A question; its answers of one to five words, between bars; and sentences for any longer one.
_TOPICS = (
    (
        "What is the capital of Peru?",
        "Lima.|It's Lima.|It is Lima.|The capital is Lima.|The capital city is Lima.",
        "The capital of Peru is Lima. It lies on the Pacific coast. Hardly any rain falls there. "
        "Fog covers it all through the winter. Nearly a third of all Peruvians live there.",
    ),
    (
        "How do I boil an egg?",
        "Gently.|Seven minutes.|Boil seven minutes.|Simmer for seven minutes.|"
        "Simmer it for seven minutes.",
        "Lower it gently into boiling water. Leave it there for seven minutes. Then cool it under "
        "the tap. The yolk will still be soft. For a hard one, wait three minutes more.",
    ),
    (
        "Why did Rome fall?",
        "Slowly.|Many reasons.|For many reasons.|War, plague and taxes.|"
        "War, plague, debt and taxes.",
        "Rome did not fall in a day. Its borders grew too long to guard. Plague emptied the towns "
        "and farms. The coins lost most of their silver. Generals fought each other for the "
        "throne. In the east the empire lived on for centuries.",
    ),
    (
        "Why is the sky blue?",
        "Scattering.|Scattered sunlight.|Air scatters blue.|Air scatters blue light.|"
        "Air scatters blue light most.",
        "Air scatters blue light the most. So blue reaches you from all sides. At sunset the light "
        "crosses more air. Then only the red gets through. On the Moon the sky is black.",
    ),
    (
        "Is a tomato a fruit?",
        "Yes.|Botanically, yes.|Yes, a berry.|Yes, it's a berry.|Yes, it is a berry.",
        "To a botanist it is one. It grows from a flower. It also carries the plant's seeds. "
        "Cooks still treat it as a vegetable. The same goes for peppers and pumpkins.",
    ),
    (
        "My printer won't print. Help!",
        "Restart.|Restart it.|Try restarting it.|Check the paper tray.|Turn it off and on.",
        "Turn it off and on again. Then look for jammed paper. Check that it has some ink. Clear "
        "any old jobs from its queue. If all else fails, try a cable.",
    ),
    (
        "What should I name my cat?",
        "Biscuit.|Try Biscuit.|How about Biscuit?|Biscuit suits most cats.|"
        "Biscuit would suit most cats.",
        "Biscuit would suit a ginger cat. For a grey one, try Pebble. Short names are easier to "
        "call. Say it aloud a few times first. The cat will ignore it either way.",
    ),
    (
        "Tell me a bedtime story.",
        "Goodnight.|Sleep tight.|Once, owls slept.|Once, an owl slept.|Once, a small owl slept.",
        "A small owl feared the dark. So she asked a firefly along. They flew over the sleeping "
        "fields. She saw stars for the first time. She never wanted daylight again.",
    ),
    (
        "How far away is the Moon?",
        "Far.|One light-second.|Three days' flight.|About thirty Earths away.|"
        "It's about thirty Earths away.",
        "It is about thirty Earths away. Its light takes a second to arrive. Astronauts needed "
        "three days to get there. Each year it drifts a little farther off.",
    ),
    (
        "What rhymes with orange?",
        "Nothing.|Almost nothing.|Try door hinge.|Door hinge comes close.|"
        "Only door hinge comes close.",
        "No common word rhymes with it. Door hinge comes fairly close. Poets tend to change the "
        "subject. Silver and month are just as hard.",
    ),
    (
        "How do I learn to juggle?",
        "Practice.|Start slowly.|One ball first.|Start with one ball.|Start with just one ball.",
        "Start with just a single ball. Toss it from hand to hand. Add another once that feels "
        "dull. Throw it as the first one peaks. Practise over a bed, to save bending down.",
    ),
    (
        "Where should I go in spring?",
        "Portugal.|Try Portugal.|Go to Portugal.|Portugal is lovely then.|"
        "Portugal is lovely in spring.",
        "Portugal is lovely in the spring. The days are warm but not hot. The hills are still "
        "green then. Take the train along the coast. Bring shoes that can handle cobbles.",
    ),
)

# By their length, to end an answer on exactly its last token.
_LAST_WORDS = (
    "",
    "Enjoy!",
    "That's all.",
    "Hope that helps.",
    "I hope that helps.",
    "I do hope that helps.",
    "Do ask if you need more.",
    "Do ask if you need any more.",
    "Do ask me if you need any more.",
)


def question_of(request: int, prompt_tokens: int) -> str:
    question = _TOPICS[request % len(_TOPICS)][0]
    is_long = prompt_tokens > LONGEST_QUESTION
    return f"[a text of {prompt_tokens:,} tokens] {question}" if is_long else question


def answer_of(request: int, length: int) -> list[str]:
    """Exactly so many words."""
    _, brief, text = _TOPICS[request % len(_TOPICS)]
    answer: list[str] = []
    for sentence in cycle(text.replace(". ", ".|").split("|")):
        if len(answer) + len(sentence.split()) > length:
            break
        answer += sentence.split()
    if not answer and length <= len(briefs := brief.split("|")):
        return briefs[length - 1].split()
    return answer + _LAST_WORDS[length - len(answer)].split()
