import hashlib
import hmac
import json
import random
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from eneros_sim.audit import log as audit_module
from eneros_sim.audit.damage import verify
from eneros_sim.audit.key import audit_key
from eneros_sim.audit.log import AuditLog, read_records
from eneros_sim.errors import InputError

KEY = b"a key of sixteen characters or more"
RECORDS = [{"step": step, "rationale": 'L2-4 is at 112 %\n"Überlast"'} for step in range(8)]


def write_run(folder, records=RECORDS):
    (folder / "failures").mkdir(parents=True)
    (folder / "summary.json").write_text('{"resolved": 3}')
    (folder / "failures" / "one.md").write_text("It failed.")
    with closing(AuditLog(folder, KEY)) as log:
        log.append(records)
        log.seal()
    return folder


def log_lines(folder):
    return (folder / "audit.jsonl").read_bytes().splitlines(keepends=True)


def rewrite(folder, lines):
    (folder / "audit.jsonl").write_bytes(b"".join(lines))


def findings(folder, key=KEY):
    return [(damage.kind, list(damage.lines) or damage.file) for damage in verify(folder, key)]


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run")


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.delenv("ENEROS_AUDIT_KEY", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config"


def test_a_copy_with_a_file_managers_litter_is_intact(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "elsewhere")
    for name in (".DS_Store", "failures/Thumbs.db", "._summary.json"):
        (copy / name).write_text("litter")
    assert verify(copy, KEY) == []
    assert list(read_records(copy)) == RECORDS


def test_the_chain_can_be_checked_as_the_docs_describe(run):
    previous = "0" * 32
    for number, line in enumerate(log_lines(run)):
        entry = json.loads(line)
        signed = line[: line.rindex(b',"mac":')]
        assert entry["mac"] == hmac.new(KEY, signed, "sha256").hexdigest()[:32]
        assert (entry["n"], entry["prev"]) == (number, previous)
        previous = entry["mac"]
    assert entry["seal"]["files"]["summary.json"] == hashlib.sha256(b'{"resolved": 3}').hexdigest()


UNSEALED = ("unsealed", "audit.jsonl")
TAMPERING = {
    "edit": (lambda x: [*x[:3], x[3].replace(b"112", b"99"), *x[4:]], [("edited", [4])]),
    "edit the start": (lambda x: [x[0].replace(b'"key_id":"', b'"key_id":"0'), *x[1:]], [("edited", [1])]),
    "edit the seal": (lambda x: [*x[:-1], x[-1].replace(b"one.md", b"two.md")], [("edited", [10]), UNSEALED]),
    "drop": (lambda x: x[:3] + x[5:], [("dropped", [4])]),
    "drop the start": (lambda x: x[1:], [("dropped", [1])]),
    "swap": (lambda x: [*x[:3], x[4], x[3], *x[5:]], [("reordered", [5])]),
    "move down": (lambda x: [*x[:2], *x[3:7], x[2], *x[7:]], [("reordered", [7])]),
    "move up": (lambda x: [*x[:2], x[6], *x[2:6], *x[7:]], [("reordered", [4, 5, 6, 7])]),
    "repeat": (lambda x: x[:4] + x[3:], [("inserted", [5])]),
    "insert": (lambda x: [*x[:4], b'{"n":4,"record":{}}\n', *x[4:]], [("inserted", [5])]),
    "add after the seal": (lambda x: [*x, b"{}\n"], [("inserted", [11])]),
    "cut in a line": (lambda x: [*x[:5], x[5][:30]], [("cut off", [6]), UNSEALED]),
    "cut between lines": (lambda x: x[:5], [UNSEALED]),
    "empty": (lambda x: [], [UNSEALED]),
    "two faults": (lambda x: [x[0], x[1].upper(), *x[2:6], *x[7:]], [("edited", [2]), ("dropped", [7])]),
    "new line ends": (lambda x: [y[:-1] + b"\r\n" for y in x], [("edited", list(range(1, 11))), UNSEALED]),
}


@pytest.mark.parametrize(("tamper", "expected"), TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_named_and_located(run, tamper, expected):
    rewrite(run, tamper(log_lines(run)))
    assert findings(run) == expected


def test_any_changed_byte_is_damage_and_never_taken_for_a_wrong_key(run):
    whole = b"".join(log_lines(run))
    for at in range(len(whole)):
        rewrite(run, [whole[:at], bytes([whole[at] ^ 1]), whole[at + 1 :]])
        first = verify(run, KEY)[0]
        assert whole[:at].count(b"\n") + 1 in first.lines


def test_any_other_arrangement_of_signed_lines_is_damage(run, tmp_path):
    ours, theirs = log_lines(run), log_lines(write_run(tmp_path / "other"))
    rng = random.Random(0)
    for _ in range(500):
        lines = ours.copy()
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randint(0, 2)] = rng.sample(ours + theirs, rng.randint(0, 2))
        rewrite(run, lines)
        assert bool(verify(run, KEY)) == (lines != ours)


def test_records_of_an_identical_run_with_the_same_key_do_not_fit(run, tmp_path):
    ours, theirs = log_lines(run), log_lines(write_run(tmp_path / "other"))
    rewrite(run, ours[:3] + theirs[3:5] + ours[5:])
    assert findings(run) == [("spliced", [4, 5])]


def test_records_that_a_resume_cut_off_cannot_be_put_back(run):
    before = log_lines(run)
    with closing(AuditLog(run, KEY, 3)) as log:
        log.append([{"step": "again"}] * 5)
        log.seal()
    after = log_lines(run)
    rewrite(run, [*after[:4], before[4], *after[5:]])
    assert findings(run) == [("spliced", [6])]


def test_edited_missing_and_added_files_are_named(run):
    (run / "summary.json").write_text('{"resolved": 20}')
    (run / "failures" / "one.md").unlink()
    (run / "failures" / "audit.jsonl").write_text("")
    (run / "link").symlink_to(run / "failures")
    assert findings(run) == [
        ("file added", "failures/audit.jsonl"),
        ("file missing", "failures/one.md"),
        ("file added", "link"),
        ("file edited", "summary.json"),
    ]


def test_a_wrong_key_is_told_apart_from_damage(run):
    assert findings(run, b"another key, just as long") == [("wrong key", "audit.jsonl")]


def test_a_removed_log_is_damage_but_another_folder_is_bad_input(run):
    (run / "audit.jsonl").unlink()
    assert findings(run) == [("file missing", "audit.jsonl")]
    with pytest.raises(InputError, match="not a run folder"):
        verify(run / "failures", KEY)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(audit_module, "FORMAT", 2)
    with pytest.raises(InputError, match="format 2 is newer"):
        verify(write_run(tmp_path / "run"), KEY)


def test_a_log_is_never_overwritten(run):
    with pytest.raises(InputError, match="already exists"):
        AuditLog(run, KEY)
    assert verify(run, KEY) == []


def test_numbers_that_json_lacks_and_broken_text_are_still_logged(tmp_path):
    run = write_run(tmp_path / "run", [{"p_mw": float("nan"), "text": "\ud800\x1b"}])
    assert list(read_records(run)) == [{"p_mw": "NaN", "text": "\ud800\x1b"}]
    assert verify(run, KEY) == []


def test_a_run_cut_at_any_byte_resumes_to_a_whole_chain(run):
    whole = b"".join(log_lines(run))
    for length in [*range(0, len(whole), 37), len(whole)]:
        rewrite(run, [whole[:length]])
        kept = len(list(read_records(run))) // 2 * 2
        with closing(AuditLog(run, KEY, kept)) as log:
            assert len(list(read_records(run))) == kept
            log.append(RECORDS[kept:])
            log.seal()
        assert (verify(run, KEY), list(read_records(run))) == ([], RECORDS)


@pytest.mark.parametrize(
    ("tamper", "key", "keep", "message"),
    [
        (TAMPERING["edit"][0], KEY, 5, r"record 3 of 5 \(line 4\)"),
        (TAMPERING["drop"][0], KEY, 5, "record 3 of 5"),
        (TAMPERING["drop the start"][0], KEY, 5, "line 1 is damaged"),
        (list, KEY, 9, "record 9 of 9"),
        (list, b"another key, just as long", 0, "another key"),
    ],
)
def test_resume_refuses_what_it_cannot_verify_and_leaves_it_alone(run, tamper, key, keep, message):
    lines = tamper(log_lines(run))
    rewrite(run, lines)
    with pytest.raises(InputError, match=message):
        AuditLog(run, key, keep)
    assert log_lines(run) == lines


def test_writing_and_verifying_take_flat_memory(tmp_path):
    tracemalloc.start()
    run = write_run(tmp_path / "run", ({"text": "x" * 2000} for _ in range(3000)))
    assert verify(run, KEY) == []
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1_000_000 < (run / "audit.jsonl").stat().st_size / 5


def test_first_uses_at_once_share_one_private_key(config):
    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(lambda _: audit_key(), range(8)))
    (file,) = (config / "eneros-sim").iterdir()
    assert keys == {file.read_bytes().strip()}
    assert file.stat().st_mode & 0o077 == 0


def test_the_key_files_text_serves_as_the_variable(config, monkeypatch):
    key = audit_key()
    monkeypatch.setenv("ENEROS_AUDIT_KEY", (config / "eneros-sim" / "audit.key").read_text())
    monkeypatch.setenv("XDG_CONFIG_HOME", str(config / "another machine"))
    assert audit_key() == key


@pytest.mark.parametrize("short", ["", "fifteen-letters"])
def test_a_short_key_is_refused_without_showing_it(config, monkeypatch, short):
    monkeypatch.setenv("ENEROS_AUDIT_KEY", short)
    with pytest.raises(InputError, match="16 characters") as error:
        audit_key()
    assert "fifteen" not in str(error.value)


def test_a_run_folder_may_not_hold_the_key(config):
    with pytest.raises(InputError, match="holds the audit key"):
        AuditLog(config, audit_key())
