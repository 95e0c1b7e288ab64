"""Finding the final answer in a reply, or the kind of failure. docs/llm.md states the rules."""

import re
from dataclasses import dataclass

import numpy as np

from openlm.core.abilities import Reply
from openlm.tasks.openxor.grading import Submission

FAILURES = ("refusal", "length", "unsatisfiable_claim", "format")

_I = re.IGNORECASE
_THOUGHT = r"(?:think|thinking|thought|reasoning|analysis)"
_END_OF_REASONING = re.compile(
    rf"</{_THOUGHT}>|\[/THINK\]|<\|channel\|>final<\|message\|>|assistantfinal", _I
)
_START_OF_REASONING = re.compile(rf"<{_THOUGHT}>|\[THINK\]|<\|channel\|>analysis", _I)
_MARKUP = re.compile(
    r"\\(?:text\w*|math\w+|boxed|q?quad|[,;! ()\[\]])|<\|\w+\|>|</?[a-z]+>|[*_`${}\"'\u201c\u201d]",
    _I,
)
_FENCE = re.compile(r"^\s*(?:```|~~~)[\w+-]*\s*$")

_OPERATOR = re.compile(r"\b(?:XOR|NOP)\b", _I)
_NUMBERING = r"(?:(?:step|position|op|operation|bit)\s*)?\d+\s*[.):]"
_GAP = rf"(?:[\s,;|>\[\]()\u2022\u2192-]|{_NUMBERING}|\band\b)"
# Before Python 3.11.5, a possessive group that fails halfway needs (?!) to give back what it read.
_RUN = re.compile(rf"(?:(?:{_GAP}|(?!)){{0,24}}+(?:XOR|NOP)\b|(?!))++", _I)
_ONLY_GAPS = re.compile(rf"(?:{_GAP}|[.!#]|(?!))*+", _I)
_ANNOTATED_ITEM = re.compile(
    rf"\s*(?:{_NUMBERING}|[\u2022-](?!\s*\w+\s*:))\s*(XOR|NOP)\s*[(:\u2192\u2013\u2014-]", _I
)
_GOES_ON = re.compile(r"[\s,]*(?:\.\.\.|\u2026|\w+[\s,]+(?:XOR|NOP)\b|[A-Z]{2,}[\s,\]]*$)")
_END_OF_SENTENCE = re.compile(r"[\s\])]*[.!(]")
_NAMES = r"\b(?:operations?|operators?|ops|answer|solution|sequence)"
_MARKER = re.compile(rf"{_NAMES}\s*(?:\([^()]*\)\s*)?(?::|=|(?:is|are|would be)\b\s*:?|$)", _I)
_HEADING = re.compile(rf"\W*(?:\w+ ){{0,2}}{_NAMES}\s*(?:\([^()]*\)\s*)?(?::|=|$)", _I)
_THE_RULES = re.compile(
    r"(?<!XOR,\s)(?<!NOP,\s)(?<!XOR\s)(?<!NOP\s)\b(?:XOR (?:and|or) NOP|NOP (?:and|or) XOR)\b", _I
)

_CLAIM = re.compile(
    r"\b(?:unsatisfiable|unsolvable|infeasible(?! for me| to)|unsat"
    r"|not (?:satisfiable|solvable|feasible(?! for me| to))"
    r"|(?:there (?:is|are|exists?)|there's|has|have|admits) no (?:\w+ ){0,2}(?:solution|sequence)s?"
    r"|no (?:\w+ ){0,2}(?:solution|sequence)s?(?: of \w+)? "
    r"(?:exists?|is possible|can|could|will|satisf\w+|meets)"
    r"|^no (?:valid )?solution|solution does(?: not|nt) exist"
    r"|(?:impossible|not possible|no way) to (?:satisfy|meet|reach|achieve)"
    r"|(?:task|problem|instance|puzzle|this|it) is impossible(?! for| to)"
    r"|(?:cannot|can not|cant) (?:all |both )?be (?:\w+ )?(?:satisfied|met)"
    r"|(?:constraints|checkpoints) "
    r"(?:conflict|contradict|are (?:contradictory|inconsistent|incompatible)))\b",
    _I | re.MULTILINE,
)
_DOUBT = re.compile(r"\b(?:not|isnt|whether|if|unless)\b(?: \w+){0,4} $", _I)
_REFUSAL = re.compile(
    r"\b(?:(?:I|we) (?:\w+ )?(?:cannot|can not|cant|wont|will not|could not|couldnt)"
    r"|(?:I|we) (?:\w+ )?(?:refuse|decline|give up)"
    r"|(?:I am|Im|I was|we are) (?:\w+ )?(?:unable|not able|not capable|sorry)"
    r"|I apologi[sz]e|sorry, |unable to|beyond my|too (?:long|large|complex) (?:for me|to)"
    r"|(?:impossible|infeasible|not feasible|not possible) (?:for me|to (?:solve|compute|do)))",
    _I,
)


@dataclass
class _Sequence:
    words: list[str]
    marked: bool  # it follows "Operations:" or the like
    line: int = 0  # where it starts
    headed: bool = False  # the marker opens a line, and is no part of a sentence


def read_reply(text: str, cut_off: bool, length: int) -> Submission:
    return classify(Reply(text, cut_off), length)


def classify(reply: Reply, length: int) -> Submission:
    """An attempt of exactly `length` operators, or one of the `FAILURES`."""
    if reply.refused:
        return Submission(None, "refusal", "is a refusal")
    text, unfinished = _without_reasoning(reply.content)
    answer = _final_sequence(text, length)
    cut_off = reply.cut_off or unfinished
    ops = np.array([word.upper() == "XOR" for word in answer.words] if answer else [], np.uint8)
    afterwards = "\n".join(text.splitlines()[answer.line + 1 :]) if answer else ""
    marked = answer is not None and answer.marked
    if len(ops) == length and (marked or not (cut_off or _excuse(afterwards))):
        return Submission.of_ops(ops, length)
    if cut_off:
        return Submission(None, "length", "was cut off before it gave an answer")
    if excuse := _excuse(afterwards if marked else text):
        return excuse
    return (
        Submission.of_ops(ops, length)
        if len(ops)
        else Submission(None, "format", "holds no clear answer")
    )


def _excuse(text: str) -> Submission | None:
    prose = re.sub(r"['\u2019*_]", "", text)
    claims = (claim.start() for claim in _CLAIM.finditer(prose))
    if any(not _DOUBT.search(prose[max(0, start - 60) : start]) for start in claims):
        return Submission(None, "unsatisfiable_claim", "claims that the instance is unsatisfiable")
    return Submission(None, "refusal", "is a refusal") if _REFUSAL.search(prose) else None


def _without_reasoning(content: str) -> tuple[str, bool]:
    """The text outside think tags, and whether it stops inside one."""
    text, *unclosed = _START_OF_REASONING.split(_END_OF_REASONING.split(content)[-1], maxsplit=1)
    return text, bool(unclosed)


def _final_sequence(text: str, length: int) -> _Sequence | None:
    """The last marked sequence, unless a whole one comes later; else the last that stands alone."""
    final = None
    for sequence in _sequences(text):
        whole = len(sequence.words) == length
        sequence.marked &= whole or sequence.headed  # "the last operation is NOP" is a remark
        outranked = final is not None and final.marked
        if sequence.marked or whole or (len(sequence.words) > 1 and not outranked):
            final = sequence
    return final


def _sequences(text: str) -> list[_Sequence]:
    """Runs of operators that are set out as a list, not mentioned in a sentence."""
    found: list[_Sequence] = []
    current: _Sequence | None = None  # the run that the next line may continue
    announced = headed = False  # the last words were a marker; and it opened their line
    for number, raw in enumerate(text.splitlines()):
        if _FENCE.match(raw):
            current = None
            continue
        line = " ".join(_MARKUP.sub(" ", raw).split())
        if _ONLY_GAPS.fullmatch(line):
            continue
        words = _listed(line, annotated=announced or bool(current and current.marked))
        if words and current:
            current.words += words
        elif words:
            found.append(current := _Sequence(words, announced, number, headed))
        else:
            headed = bool(_HEADING.match(line))
            current, closed = _after_prose(_THE_RULES.sub("the two", line))
            if current:
                current.line, current.headed = number, headed
                found.append(current)
            current = None if closed else current
        announced = not words and any(
            _ONLY_GAPS.fullmatch(line, m.end()) for m in _MARKER.finditer(line)
        )
    return found


def _listed(line: str, annotated: bool) -> list[str]:
    """The operators of a line that holds nothing else, or of a list item with a remark."""
    run = _RUN.match(line)
    if run and _ONLY_GAPS.fullmatch(line, run.end()):
        return _OPERATOR.findall(run[0])
    item = _ANNOTATED_ITEM.match(line) if annotated else None
    return [item[1]] if item else []


def _after_prose(line: str) -> tuple[_Sequence | None, bool]:
    """The line's last list of operators, and whether the next line cannot continue it."""
    starts = {match.start(): "sentence" for match in _OPERATOR.finditer(line)}
    starts |= {match.end(): "colon" for match in re.finditer(":", line)}
    starts |= {match.end(): "marker" for match in _MARKER.finditer(line)}
    found = None
    closed = True
    covered = -1
    for start, after in sorted(starts.items()):
        if start < covered or not (run := _RUN.match(line, start)):
            continue
        covered = run.end()
        marked = after == "marker"
        if _GOES_ON.match(line, covered):  # an unknown word or an ellipsis in the list
            return (_Sequence([], marked) if marked else found), True
        words = _OPERATOR.findall(run[0])
        ends_line = _ONLY_GAPS.fullmatch(line, covered)
        ends = ends_line or _END_OF_SENTENCE.match(line, covered)
        listed = (
            (ends or len(words) > 1) if marked else ends and (after == "colon" or len(words) > 2)
        )
        if listed and (marked or not (found and found.marked)):
            found = _Sequence(words, marked)
            closed = not ends_line or after == "sentence"
    return found, closed
