"""Documents, their terms, and the names that regions get from them."""

import unicodedata
from email.message import EmailMessage

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sparsom.features import describe_clusters
from sparsom.io.dataset import DataWarning, Options
from sparsom.io.text.documents import read_documents
from sparsom.io.text.terms import term_rows

GERMAN = ["Die Katze war nicht auf dem Dach", "Der Hund ist mit einer Maus und dem Ball"]
ENGLISH = [
    "The man and his car",
    "Many of the soldiers die in that war",
    "A war of the man who would die",
]


def terms(*texts, **options):
    return set(term_rows(texts, Options(**options)).feature_names)


def folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("Größe, Café; Sil\u00adbe", "größe café silbe"),
        ("İzmir izmir", "izmir"),
        ("Йод ΛΟΓΟΣ", "йод λογος"),
        ("مَدْرَسَة", "مدرسة"),
        ("한국어 사전", "한국어 사전"),
        ("北京大学 DNA分析", "北京 京大 大学 dna 分析"),
        ("\x1b[32mpassed\x1b[0m", "passed"),
        ("photo\n" + ("M" + "AB#4" * 15 + "\n") * 2, "photo"),
        ("MOON " * 11 + "ROCKET\n", "moon rocket"),
        ("ねこ、本を読む", "ねこ 本 読"),
        ("データを保存", "データ 保存"),
        ("น้ำ", "น้ำ"),
        ("ที่นี่ดี", "ที่นี่ นี่ดี"),
        ("mp3 1993 doesn't ann@example.org https://example.org/page we'll sing", "mp3 sing"),
    ],
)
def test_terms(text, expected, form):
    assert terms(unicodedata.normalize(form, text)) == set(expected.split())


def test_stop_words_follow_the_language():
    english = {"man", "car", "soldiers", "die", "war"}
    german = {"katze", "dach", "hund", "maus", "ball"}
    assert terms(*ENGLISH) == english
    assert terms(*GERMAN) == german
    assert terms(*ENGLISH, *GERMAN) == english | german


def test_own_stop_words(tmp_path):
    (tmp_path / "stop").write_text("\ufeffMan, car\r\ndie  war\n", encoding="utf-8")
    for given in (["Man", "car", "die", "war"], tmp_path / "stop", str(tmp_path / "stop")):
        assert terms(*ENGLISH, stop_words=given) == {"soldiers"}
    with pytest.raises(ValueError, match="no file absent"):
        terms(*ENGLISH, stop_words="absent")


@pytest.mark.parametrize("tokenizer", ["words", "first"])
def test_new_texts_get_the_same_terms(tokenizer):
    old = term_rows(ENGLISH + GERMAN, Options(tokenizer=tokenizer))
    options = Options(feature_names=old.feature_names, **old.recipe)
    new = term_rows([ENGLISH[1] + " unseen", None, "unseen"], options)
    assert_allclose(new.X.toarray()[0], old.X.toarray()[1], rtol=1e-6)
    assert new.X[1:].nnz == term_rows([None], options).X.nnz == 0
    assert (new.X.dtype, new.X.indices.dtype) == (np.float32, np.int32)


def test_the_first_tokenizer_is_unchanged():
    texts = ["From: ann@example.org\nSubject: Café\n\n1993 café", *ENGLISH]
    vectorizer = TfidfVectorizer(
        stop_words="english", strip_accents="unicode", sublinear_tf=True, dtype=np.float32
    )
    found = term_rows(texts, Options(tokenizer="first"))
    assert_array_equal(found.X.toarray(), vectorizer.fit_transform(texts).toarray())
    assert found.snippets[0].startswith("From: ann")


def test_texts_without_words():
    with pytest.raises(ValueError, match="have no words"):
        terms("12 34", "the", None)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_post(newline):
    post = "From: ann@example.org\nSubject: Moon\n rocks\nLines: 3\n\nBob writes:\n> dust\n-- \nAnn"
    data = term_rows([post.replace("\n", newline)], Options())
    assert set(data.feature_names) == {"moon", "rocks", "dust"}
    assert data.texts[0] == "Moon rocks\n\nBob writes:\n> dust\n-- \nAnn"


@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(("kind", "body"), [("plain", "café"), ("html", "<div>caf&eacute;</div>")])
def test_a_mime_mail(transfer, kind, body):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ann@example.org", "Größe"
    mail.set_content(body + " чай", subtype=kind, cte=transfer)
    mail.add_attachment("invoice", filename="invoice.txt")
    assert terms(mail.as_bytes().decode()) == {"größe", "café", "чай"}


@pytest.mark.parametrize(
    "text", ["Note: rain\nWarning: wind\n\nsun", "From: Oslo\nTo: Rome\n\nsun"]
)
def test_prose_is_no_mail(text):
    assert term_rows([text], Options()).texts[0] == text


def test_a_folder(tmp_path):
    files = {"pets/a.TXT": b"cat\r\ndog", "pets/.hidden": b"x", "b.md": b"\xef\xbb\xbfbird"}
    table = read_documents(folder(tmp_path, files), Options())
    assert table.frame.rows() == [("b.md", None, "bird"), ("pets/a.TXT", "pets", "cat\ndog")]
    assert (table.id_column, table.label_column, table.text) == ("name", "label", "text")


def test_train_and_test_are_no_labels(tmp_path):
    table = read_documents(folder(tmp_path, {"test/a/1": b"x", "train/b/1": b"y"}), Options())
    assert table.frame.select("label", "split").rows() == [("a", "test"), ("b", "train")]


def test_stray_bytes(tmp_path):
    files = {f"{n}.txt": b"tea" for n in range(30)} | {"odd.txt": b"tea \xa9"}
    with pytest.warns(DataWarning, match="1 of 31 files"):
        table = read_documents(folder(tmp_path, files), Options())
    assert terms(*table.frame["text"]) == {"tea"}


@pytest.mark.parametrize(
    ("text", "encoding"), [("un café noir", "cp1252"), ("чай", "cp1251"), ("tea", "utf-16")]
)
def test_another_encoding(tmp_path, text, encoding):
    folder(tmp_path, {f"{n}.txt": text.encode(encoding) for n in range(30)})
    with pytest.raises(ValueError, match=r"0\.txt .* encoding"):
        read_documents(tmp_path, Options())
    table = read_documents(tmp_path, Options(encoding=encoding))
    assert (table.frame["text"][0], table.recipe) == (text, {"encoding": encoding})


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("car cars engine", "car, engine"),
        ("encryption encrypted chip", "encryption, chip"),
        ("книга книги автор", "книга, автор"),
        ("北京 京大 学生", "北京, 学生"),
        ("car carpet engine", "car, carpet"),
        ("HLA-DRA HLA-DRB CD74", "HLA-DRA, HLA-DRB"),
    ],
)
def test_a_name_has_each_stem_once(words, name):
    X = np.array([[1, 1, 1, 0], [0, 0, 0, 1]])
    assert describe_clusters(X, [0, 1], [*words.split(), "other"])[0].name == name


def test_a_name_prefers_words_that_are_rare_elsewhere():
    X = np.zeros((20, 3))
    X[:14, 0], X[:4, 1], X[4:8, 2] = 1, 1, 1
    found = describe_clusters(X, np.arange(20) // 10, ["people", "orbit", "moon"])
    assert found[0].name == "orbit, moon"
