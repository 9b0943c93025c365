"""The page's log stays bounded, however fast a driver writes."""

from spark_kueue.web.log import Unsent


def test_a_flood_is_cut_to_its_newest_whole_lines_and_says_so():
    log = Unsent()
    for batch in range(50):
        log.add("".join(f"line {batch} {number} é\n" for number in range(2000)).encode())
    notice, *lines = log.take().splitlines()
    assert "lines are left out" in notice
    assert 1000 < len(lines) < 20_000
    assert lines[0].startswith("line ")
    assert lines[-1] == "line 49 1999 é"
    assert log.take() == ""


def test_one_endless_line_is_cut_too():
    log = Unsent()
    log.add(b"x" * 2**21 + b"end\n")
    text = log.take()
    assert len(text) < 300_000
    assert text.endswith("end\n")


def test_colour_codes_and_broken_text():
    log = Unsent()
    log.add(b"\x1b[1;31mred\x1b[0m \xff\n")
    assert log.take() == "red \ufffd\n"
