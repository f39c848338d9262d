"""Small valid files of each format that sparsom parses itself, and ways to damage them."""

import io
import json
import re
from functools import partial

import sparsom

ROWS = [(1.5, 20, "oak"), (2.25, 31, "ash"), (-0.5, 12, "oak"), (4.0, 7, "elm"), (3.5, 9, "ash")]
NUMBERS = b"0 -1 1 2 007 1e39 1e309 1e-320 nan inf -inf 1,5 1.500 1,234 2147483647 4000000000"
WORDS = b'NA x null true [] {} [[1],2] {"a":1} [1,"a"] "\\ud800" 2024-02-30 12:30 ^.*$ * qid:1 1:1'
TOKENS = [*NUMBERS.split(), *WORDS.split(), b"", b"9" * 20, b"9" * 400, b"9" * 5000, b"[" * 3000]
TOKENS += [character.encode() for character in "²٣é\u2028\ufeff\xa0"]
MARKS = [bytes([mark]) for mark in b"\n\r\t ,;|:\"'#%.-+e\\{}[]=\0\x1a\xff"]


def lines(form, head=""):
    return head + "".join(form.format(*row, at=at) + "\n" for at, row in enumerate(ROWS, 1))


def matrix_market(kind, body):
    return f"%%MatrixMarket matrix {kind}\n% made up\n{body}"


def mail(fields, body):
    return f"From: ann@example.org\nSubject: =?utf-8?q?tall_tr=C3=A9es?=\n{fields}\n\n{body}\n"


def fcs(spillover):
    import flowio

    file, events = io.BytesIO(), [float(value) for row in ROWS for value in (*row[:2], 3)]
    flowio.create_fcs(file, events, ["FSC-A", "PE", "APC"], None, {"spillover": spillover})
    return file.getvalue()


COUNTS = matrix_market("coordinate integer general", "3 3 4\n1 1 2\n2 2 1\n3 3 5\n1 3 1\n")
PARTS = (
    "--b\nContent-Type: text/plain; charset=latin-1\nContent-Transfer-Encoding: base64\n\n"
    "b2FrIHRyZWVz\n--b\nContent-Type: text/html; charset*=utf-8''utf-8\n"
    "Content-Transfer-Encoding: quoted-printable\n\n<p>oak &amp; ash=20trees</p>\n--b--"
)
RECORDS = [{"a": a, "n": {"b": b}, "label": kind, "v": [a, 1.0]} for a, b, kind in ROWS]
NOTES = "# sparsom dtype float32\n# sparsom center [1, 2]\n# sparsom scale [2, 3]\n"
#: For each target, some folders. In each, the file to read comes first; "" is the folder itself.
SEEDS = {
    "csv": [
        {"a.csv": lines("{at},{},{},{}", "id,height,age,class\n")},
        {"a.csv": lines('{};"1.{:03},5";{};2024-01-0{at}', "Trees\n\nh;mass;kind;day\n")},
        {"a.tsv": lines("{}\t{}\tNA\t{at}")},
        {"a.csv": lines("{} {} {}", "# a b c\n")},
        {"a.csv": lines('{at},"tall {2} trees,\nand ""old"" ones"', "id,text\n")},
    ],
    "libsvm": [
        {"a.svm": lines("{at} 1:{} 3:{} # {}")},
        {"a.svm": lines("1,{at} qid:3 0:{} 7:{}", "5 8 6\n")},
        {"a.svm": lines("{2} 2:{0} {1}:1")},
    ],
    "mtx": [
        {"a.mtx": COUNTS},
        {"a.mtx": matrix_market("coordinate real symmetric", "3 3 2\n1 1 2.5\n3 2 1d-2\n")},
        {"a.mtx": matrix_market("coordinate pattern general", "2 3 2\n1 1\n2 3\n")},
        {"a.mtx": matrix_market("array real general", "2 2\n1\n2.5\n3\n4\n")},
        {"a.mtx": matrix_market("array integer skew-symmetric", "3 3\n1\n2\n3\n")},
    ],
    "lrn": [{"a.lrn": lines("{at}\t{}\t{}\t1", "# c\n% 5\n% 4\n% 9\t1\t1\t3\n% Key\ta\tb\tc\n")}],
    "sompak": [
        {"a.dat": lines("{} {} {}", "2\n#n height age\n")},
        {"a.dat": lines("{} x {} weight=2", "3 hexa 2 2 bubble\n")},
    ],
    "maps": [
        {"a.cod": lines("{} {} {}", "2 hexa 5 1 bubble\n#n a b\n")},
        {"a.cod": lines("{} {}", f'2 rect 1 5 gaussian\n{NOTES}# sparsom names ["a", "b"]\n')},
        {"a.wts": lines("{}\t{}", "% 5 1 0\n% 2\n% 1 1\n% a\tb\n# sparsom metric cosine\n")},
    ],
    "mail": [
        {
            "": None,
            "a/1.eml": mail('Content-Type: multipart/alternative; boundary="b"', PARTS),
            "b/2.eml": mail("To: bo@example.org", "oak and ash trees"),
        }
    ],
    "jsonl": [
        {"a.jsonl": "\n".join(map(json.dumps, RECORDS))},
        {"a.json": json.dumps(RECORDS, indent=1)},
        {"a.jsonl": lines('{{"id": "r{at}", "a": "{0}", "text": "some tall {2} trees here"}}')},
    ],
    "fcs": [{"a.fcs": partial(fcs, "2,PE,APC,1,0.25,0.125,1")}],
    "10x": [
        {
            "": None,
            "matrix.mtx": COUNTS,
            "barcodes.tsv": "AA-1\nAC-1\nAG-1\n",
            "features.tsv": "g1\tA\tGene Expression\ng2\tA\tGene Expression\ng3\tC\tAntibody\n",
        }
    ],
}
SNIFFED = [
    seed for kind in ("csv", "libsvm", "mtx", "lrn", "sompak", "jsonl") for seed in SEEDS[kind]
]


def mutated(content, random):
    """With one change to a word, a line, a byte, or every occurrence of a word."""
    pattern = random.choice([rb"[\w.]+", rb"[\d.]+", rb".*\n", rb"(?s)."])
    spans = [found.span() for found in re.finditer(pattern, content)] or [(0, 0)]
    (start, end), other = random.choice(spans), content[slice(*random.choice(spans))]
    old, token, mark = content[start:end], random.choice(TOKENS), random.choice(MARKS)
    new = random.choice([token, token, token, mark, old + mark, b"", other, old * 2])
    match random.randrange(12):
        case 0:
            return content[:start]
        case 1 if old and len(new) < 100:
            return content.replace(old, new)
        case 2 | 3 | 4 if content.startswith(b"FCS"):  # its header holds offsets
            new = new[: len(old)].ljust(len(old))
    return content[:start] + new + content[end:]


def case(target, random, folder):
    """Writes a damaged file. Returns its name, and the calls that use it."""
    seed = random.choice(SNIFFED if target == "sniffing" else SEEDS[target])
    if target == "sniffing":
        seed = {"data": next(iter(seed.values()))}
    files = {
        name: made() if callable(made) else made.encode() for name, made in seed.items() if made
    }
    for _ in range(random.choice([1, 1, 2, 4])):
        name = random.choice(list(files))
        files[name] = mutated(files[name], random)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)

    path = folder / next(iter(seed))
    if target == "maps":
        return path.name, [lambda: sparsom.io.import_map(path).u_matrix()]
    return path.name, [
        lambda: sparsom.io.read(path),
        lambda: sparsom.fit(path, shape=(2, 2), epochs=1, n_threads=1).predict(path),
    ]
