"""Keep tokens, keys and passwords out of all that is stored, since result files get shared."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

HIDDEN = "<secret>"

_ALWAYS = {"password", "passwords", "passwd", "passphrase", "secret", "secrets", "apikey"}
_AS_LAST_WORD = {"auth", "authorization", "cookie", "credential", "credentials", "pat", "pwd"}
_AS_LAST_WORD |= {"pass", "pw", "accesstoken", "authtoken", "accesskey", "signature", "sig"}
_ONLY_WITH_AN_OWNER = {"pass", "pw", "pwd", "signature", "sig"}  # as in db_pass, not forward_pass
_OWNERS = """
    access account admin amz anthropic api app auth aws bearer client comet db database encryption
    ftp github hf hub license login master mlflow mysql neptune openai postgres private proxy redis
    refresh service session signing smtp ssh subscription user wandb
"""
_OF_A_VOCABULARY = """
    assistant audio begin blank bos class cls delimiter end eod eol eos eot first image instruction
    last mask next pad padding per placeholder pool pooling prefix prompt response sep separator
    sos special start stop suffix target unk unknown video vision
"""
_OWNER_WORDS, _VOCABULARY_WORDS = set(_OWNERS.split()), set(_OF_A_VOCABULARY.split())

_ISSUED = re.compile(
    r"\b(?:(?:hf_|gh[opsur]_|github_pat_|glpat-|sk-|xox[abp]-)(?=[\w-]*[A-Z\d])[\w-]{20,}"
    r"|AKIA[A-Z\d]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
_IN_TEXT = (
    re.compile(r"://[^/\s:@]*:(?P<value>[^/\s]+)@"),  # a URL's password
    re.compile(r"://(?P<value>[^/\s:@]{12,})@"),  # a token in the place of its user
    re.compile(r"\bBearer (?P<value>[\w.~+/=-]{8,})"),
)
_SETTINGS_IN_TEXT = (
    re.compile(r"""(?<![\w.-])(?P<name>[\w.-]+)=["']?(?=(?P<value>[^\s&;"',]+))"""),
    re.compile(r"""(?<!\S)(?P<name>--[\w.-]+) +["']?(?P<value>[^\s"'-][^\s"']*)"""),
    re.compile(r"""["'](?P<name>[\w.-]+)["']: *["'](?P<value>[^"']+)"""),  # JSON, or a dict
)


def is_secret(name: str, value: Any) -> bool:
    """Whether a setting holds a credential. `max_tokens`, `tokenizer` and `pad_token` do not."""
    if value is None or value == "" or isinstance(value, bool):
        return False
    *others, last = _words(name)
    has_owner = not _OWNER_WORDS.isdisjoint(others)
    if last in _ALWAYS:
        return True
    if isinstance(value, int | float):
        return False
    if not _ALWAYS.isdisjoint(others):
        return True
    if last in _AS_LAST_WORD:
        return has_owner or last not in _ONLY_WITH_AN_OWNER or _looks_random(value)
    if last == "token" and isinstance(value, str):
        is_word = bool(others and re.fullmatch(r"[a-z_]{,11}", value)) or value in _VOCABULARY_WORDS
        is_setting = is_word or not _VOCABULARY_WORDS.isdisjoint(others)
        return value[0] not in "<[" and (has_owner or not is_setting)
    if last in ("token", "tokens", "key", "keys"):
        return (has_owner and others[-1] in _OWNER_WORDS) or _looks_random(value)
    return False


def secrets_in(value: Any) -> set[str]:
    """The secret texts in a JSON value, and those in the environment."""
    found = {text for name, text in os.environ.items() if is_secret(name, text)}
    return found.union(_texts_of_secrets(value))


def without_secrets(value: Any, known: Collection[str] | None = None) -> Any:
    """A JSON value with each secret replaced, also where it is repeated under another name."""
    known = secrets_in(value) if known is None else known
    if isinstance(value, Mapping):
        return {
            key: item if key == "_target_" else _hidden(str(key), item, known)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_hidden(name, item, known) for name, item in _with_flags(value)]
    return _cleaned(value, known) if isinstance(value, str) else value


@lru_cache(maxsize=4096)
def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(".")[2])
    return re.findall(r"[a-z]+", spaced.lower()) or [""]


def _hidden(name: str, value: Any, known: Collection[str]) -> Any:
    return HIDDEN if is_secret(name, value) else without_secrets(value, known)


def _with_flags(items: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each item of an argument list, after the flag whose value it is."""
    for before, item in zip([None, *items], items, strict=False):
        is_value = isinstance(before, str) and re.fullmatch(r"--?[\w.-]+", before)
        yield str(before) if is_value and not str(item).startswith("--") else "", item


def _texts_of_secrets(value: Any, is_within: bool = False) -> Iterator[str]:
    if isinstance(value, str):
        yield from [value] if is_within else (value[a:b] for a, b in _spans(value))
    elif isinstance(value, Mapping | list):
        for name, item in value.items() if isinstance(value, Mapping) else _with_flags(value):
            yield from _texts_of_secrets(item, is_within or is_secret(str(name), item))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    yield from (match.span() for match in _ISSUED.finditer(text))
    yield from (m.span("value") for pattern in _IN_TEXT for m in pattern.finditer(text))
    for match in (match for pattern in _SETTINGS_IN_TEXT for match in pattern.finditer(text)):
        is_number = match["value"].isdecimal() and "token" in match["name"]
        if not is_number and is_secret(match["name"], match["value"]):
            yield match.span("value")


def _cleaned(text: str, known: Collection[str]) -> str:
    spans = list(_spans(text))
    for secret in (secret for secret in known if _is_distinctive(secret) and secret in text):
        spans += (match.span() for match in re.finditer(re.escape(secret), text))
    pieces, end = [], 0
    for start, stop in sorted(spans):
        pieces += [text[end:start], HIDDEN] if start >= end else []
        end = max(end, stop)
    return "".join([*pieces, text[end:]])


def _is_distinctive(secret: str) -> bool:
    """A password such as `postgres` must not blot out every use of that word."""
    return len(secret) >= 8 and not re.fullmatch(r"[a-z_]{,15}|[\d.]+", secret)


def _looks_random(value: Any) -> bool:
    """As against a name or a path, which has short words."""
    stretches = re.findall(r"[A-Za-z\d]{16,}", value) if isinstance(value, str) else ()
    return any(len(re.findall(r"\d+|[A-Z]+", stretch)) >= 4 for stretch in stretches)
