"""Works out what a customer asks for, and which record they mean. It stands in for a model."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

Record = TypeVar("Record")


class Intent(Enum):
    LOOK_UP = auto()
    SEARCH = auto()
    CANCEL = auto()
    DELETE = auto()
    NOTE = auto()
    RENAME = auto()
    DESCRIBE = auto()
    CHANGE_CONTACT = auto()
    OTHER = auto()


QUOTED = re.compile(r"""["“`]([^"”`]+)["”`]|(?<!\w)['‘](.+?)['’](?!\w)""")
EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
NEGATED = re.compile(r"\b(?:do not|don['’]t|never|no need to)\s+\w+", re.IGNORECASE)
NAME = re.compile(r"\b[A-Z][\w'’-]+(?: [A-Z][\w'’-]+)+")

# A verb is a request only where a sentence asks for it: "please close", but not "we are close".
ASKS = (
    r"(?:^|[.!?:;,\n-]|\b(?:please|kindly|you|to|and|just|also|now|so|then|i|we|pls)\b"
    r"|\b(?=\w+ (?:the|my|our|this)\b))\s*"
)
WANTS = r"\b(?:want|like|need|have|get|mark|set)\b(?! (?:to know|you|they|we))[^.?!]*?(?<!been )\b"
CHANGE = ASKS + r"(?:change|update|set|correct|fix|replace|switch|edit)\b[^.?!]*?\b"
CONTACT = r"(?:e-?mail|contact|phone|mobile)\b"
WRITES = {
    Intent.CANCEL: ASKS + r"(?:cancel|withdraw|close|void|call off|pull out)\b"
    rf"|{WANTS}(?:cancell?ed|withdrawn|closed|resolved)\b(?![^.!]*\?)",
    Intent.DELETE: ASKS + r"(?:delete|remove|erase|get rid of)\b"
    rf"|{WANTS}(?:deleted|removed|erased)\b(?![^.!]*\?)",
    Intent.NOTE: ASKS + r"(?:(?:add|leave|post|put|write|append|attach|make)\b[^.?!]{0,30}?"
    r"\b(?:note|comment|remark|reply)|comment|note on|reply (?:to|on))\b",
    Intent.CHANGE_CONTACT: rf"{CHANGE}{CONTACT}|\bnew {CONTACT}|{ASKS}use\b[^.?!]*@",
    Intent.DESCRIBE: CHANGE + r"description\b",
    Intent.RENAME: rf"{ASKS}(?:rename|retitle)\b|{CHANGE}(?:title|name|subject)\b",
}
UNSUPPORTED = ASKS + (
    r"(?:refund|accept|approve|reject|merge|transfer|assign|reopen|resend|export|move|create|add"
    r"|archive|publish|reschedule|reset|invite|change|update(?! me| on)|set|mark|pay|extend)\b"
    r"|\b(?:want|like|need|get|give|issue|request)\b[^.?!]{0,12}\brefund\b"
)
SEARCHES = (
    r"\b(?:search|find(?! out)|list|locate|lost|forgot\w*|(?:can['’]?t|cannot) remember|name is"
    r"|under the name|anything (?:about|on|from)|(?:which|what|any|all) \w+s (?:do|did|are|by))\b"
)
PAST = (
    r"\b(?:earlier|previous\w*|before|last (?:time|week)|recent\w*|so far|yesterday|just now"
    r"|remember|remind|recall|recap|discuss\w*|talk(?:ed|ing) about|conversations?|chats?|history)\b"
)


@dataclass(frozen=True)
class Request:
    intent: Intent
    # The words that name the record.
    subject: str
    # The note, or the new title or contact.
    value: str = ""

    @property
    def is_write(self) -> bool:
        return self.intent in WRITES

    def has_word(self, pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", masked(self.subject), re.IGNORECASE))

    def has_code(self, code: str) -> bool:
        """Whether a code, number or address appears as a whole."""
        whole = rf"(?<![\w@.-]){re.escape(code)}(?![\w@-]|\.\w)"
        return bool(code and re.search(whole, self.subject, re.IGNORECASE))

    def has_title(self, title: str) -> bool:
        """Where the customer uses quotes, only what is inside them counts."""
        quoted = [text.casefold() for text in quotes(self.subject)]
        return title.casefold() in quoted if quoted else self.has_code(title)

    def numbers(self) -> list[int]:
        """Those given as a reference: "#12", "issue 12", "no. 12"."""
        cue = r"(?:#|\b(?:number|no\.?|id|issue|ticket|order|bill|expense) +#?)"
        return [int(it) for it in re.findall(cue + r"(\d+)\b", self.subject, re.IGNORECASE)]

    def codes(self) -> list[str]:
        """Words that look like a code: in capitals, or with a digit."""
        return re.findall(r"\b(?=\w*\d|[A-Z]{5})\w{5,}\b", self.subject)

    def search_terms(self) -> list[str]:
        """The addresses, or else the quoted words, or else the likely names and topics."""
        cue = r"\b(?:name is|name|named|called|titled|about|mention\w*|for|by|from|under|with|find)"
        topics = re.findall(cue + r"(?= +(?:the |an? )?([^.,;?!\n]+))", self.subject, re.IGNORECASE)
        guesses = NAME.findall(self.subject) + self.codes() + topics[::-1]
        return EMAIL.findall(self.subject) or quotes(self.subject) or guesses


def understand(message: str) -> Request:
    message = message.strip()
    plain = masked(message)
    asked = [
        (found.end(), found.start(), intent)
        for intent, pattern in WRITES.items()
        if (found := re.search(pattern, plain, re.IGNORECASE))
    ]
    if asked:
        end, _, intent = min(asked, key=lambda it: (it[1], it[0]))
        return Request(intent, *split_value(intent, message, end))
    if re.search(UNSUPPORTED, plain, re.IGNORECASE):
        return Request(Intent.OTHER, message)
    if re.search(SEARCHES, plain, re.IGNORECASE) or EMAIL.search(message):
        return Request(Intent.SEARCH, message)
    return Request(Intent.LOOK_UP, message)


def refers_to_the_past(message: str) -> bool:
    return bool(re.search(PAST, masked(message), re.IGNORECASE))


def split_value(intent: Intent, message: str, verb_end: int) -> tuple[str, str]:
    """The message without the new value, and that value. It is empty if none was given."""
    if intent in (Intent.CANCEL, Intent.DELETE):
        return message, ""
    plain = masked(message)
    if intent is Intent.CHANGE_CONTACT:
        contact = rf"({EMAIL.pattern}|\+?\d[\d ()-]{{6,}}\d)"
        for cue in ("to", "is|be|use|with"):
            if new := re.search(rf"\b(?:{cue}):? +[\"“']?{contact}", message, re.IGNORECASE):
                return message.replace(new[1], "").replace('""', ""), new[1]
        return message, ""
    if intent is Intent.NOTE and (text := QUOTED.match(message, verb_end + 1)):
        return message[: text.start()] + message[text.end() :], text[1] or text[2]
    cue = r":\s|\b(?:saying|that says|that|with)\b:?" if intent is Intent.NOTE else r"\b(?:to|as)\b"
    cues = list(re.compile(cue, re.IGNORECASE).finditer(plain, verb_end))
    if not cues:
        return message, ""
    # A colon or a quote after it tells the cue from the same word inside a title.
    marked = [it for it in cues if ":" in it[0] or QUOTED.match(message, it.end() + 1)]
    chosen = (marked or cues)[0]
    rest = message[chosen.end() :].strip()
    text = QUOTED.match(rest)
    return message[: chosen.start()], (text[1] or text[2]) if text else rest.rstrip(".?")


def masked(text: str) -> str:
    """Of the same length, with no verb left in quotes, in addresses or after a "do not"."""
    text = EMAIL.sub(lambda found: "@" * len(found[0]), text)
    for pattern in (QUOTED, NEGATED):
        text = pattern.sub(lambda found: "_" * len(found[0]), text)
    return text


def quotes(text: str) -> list[str]:
    return [double or single for double, single in QUOTED.findall(text)]


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:[-@.]\w+)*", text.casefold())


def sentences(text: str) -> list[str]:
    """A full stop inside quotes or an address ends none."""
    ends = [it.end() for it in re.finditer(r"[.!?](?=\s)|\n", masked(text))]
    parts = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [part.strip() for part in parts if part.strip()]


def best_matches(records: Iterable[Record], *tests: Callable[[Record], bool]) -> Sequence[Record]:
    """The records that pass the first test that any passes. Give the surest test first."""
    records = list(records)
    for test in tests:
        if matches := [record for record in records if test(record)]:
            return matches
    return []
