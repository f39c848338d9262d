"""The subject and the body of a mail or a post."""

import email
import email.policy
import html
import re
from email.message import Message

#: Blank lines, a mailbox's "From " line, or the end of a field that was cut off.
_LEAD = re.compile(r"\n*+(?:From .*\n|[ \t]\S*\n)?")
#: Fields, each of which may go on in indented lines.
_HEADER = re.compile(r"(?:[!-9;-~]++:.*+(?:\n[ \t].*+)*+(?:\n|\Z)){2,}+")
_SENDER = re.compile(r"\nfrom:(.*)", re.IGNORECASE)
_SUBJECT = re.compile(r"\nsubject:(.*(?:\n[ \t].*)*)", re.IGNORECASE)
_MIME = re.compile(r"\ncontent-t|=\?", re.IGNORECASE)
_MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)


def subject_and_body(text: str) -> str | None:
    """None if the text is no mail: that has a sender, and a subject or the sender's address."""
    text = _LEAD.sub("", text, count=1)
    if not (found := _HEADER.match(text)):
        return None
    header = "\n" + found[0]
    sender, title = _SENDER.search(header), _SUBJECT.search(header)
    if not sender or not (title or "@" in sender[1]):
        return None
    subject, body = title[1] if title else "", text[found.end() :]
    # The email package takes a hundred times as long, so it gets only what needs decoding.
    if _MIME.search(header):
        subject = str(email.policy.default.header_factory("subject", " ".join(subject.split())))
        body = _body(email.message_from_string(text))
    return f"{' '.join(subject.split())}\n\n{body.strip()}".strip()


def _body(part: Message) -> str:
    """The text of a part and of those within it, without attachments."""
    if part.get_content_disposition() == "attachment":
        return ""
    if part.is_multipart():
        inner = [one for one in part.get_payload() if isinstance(one, Message)]
        if part.get_content_subtype() == "alternative":  # the plainest comes first
            return next(filter(str.strip, map(_body, inner)), "")
        return "\n".join(map(_body, inner))
    if part.get_content_maintype() not in ("text", "multipart"):
        return ""
    text = _decoded(part)
    return html.unescape(_MARKUP.sub(" ", text)) if part.get_content_subtype() == "html" else text


def _decoded(part: Message) -> str:
    transfer = str(part.get("content-transfer-encoding", "")).strip().lower()
    if transfer not in ("base64", "quoted-printable"):
        return str(part.get_payload())
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    try:
        return content.decode(part.get_content_charset("utf-8"), errors="replace")
    except LookupError:  # mailers make up names, such as "unknown-8bit"
        return content.decode(errors="replace")
