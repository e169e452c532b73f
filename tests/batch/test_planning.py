from pathlib import Path

import pytest
from commands import contents, upscale, visible, write_picture, write_scan


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        (["in"], ["a.png", "one/b.png", "two/b.png"]),
        (["in/*/b.png"], ["one/b.png", "two/b.png"]),
        (["in/**/*.png"], ["a.png", "one/b.png", "two/b.png"]),
        (["in/**"], ["a.png", "one/b.png", "two/b.png"]),
        (["in/one", "in/two"], ["one/b.png", "two/b.png"]),
        (["in/a.png", "in/one/b.png", "in/a.png"], ["a.png", "b.png"]),
        (["in/a.png"], ["a.png"]),
    ],
)
def test_inputs_are_mirrored(tree, inputs, outputs):
    assert upscale(*inputs, "-o", "out").status == 0
    assert visible(Path("out")) == outputs


def test_a_name_with_brackets_is_no_pattern(tree):
    write_picture(Path("é [1].PNG"))
    assert upscale("é [1].PNG").status == 0
    assert Path("é [1]_sr.PNG").exists()


def test_links_are_followed_but_not_in_circles(tree):
    write_picture(Path("elsewhere/c.png"))
    (tree / "linked").symlink_to(tree.parent / "elsewhere")
    (tree / "one/loop").symlink_to(tree)
    assert upscale("in", "-o", "out").status == 0
    assert visible(Path("out")) == ["a.png", "linked/c.png", "one/b.png", "two/b.png"]


def test_other_files_are_listed_and_companions_are_not(tree):
    write_scan(tree / "scan.hdr")
    for name in ("notes.txt", "a.heic", "scan.json", "._a.png"):
        (tree / name).write_text("{}")
    run = upscale("in", "-o", "out")
    assert run.status == 0
    assert [line for line in run.out.splitlines() if "Passed over" in line] == [
        "Passed over in/a.heic: not an image that sparsr reads",
        "Passed over in/notes.txt: not an image that sparsr reads",
    ]
    assert upscale(*tree.glob("scan.*"), "-o", "named").status == 0
    assert visible(Path("named")) == ["scan.hdr", "scan.img", "scan.json"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in/a.png", "in/one/b.png", "in/two/b.png", "-o", "out"], "would both become out/b.png"),
        (["in", "-o", "out", "--format", "tif"], "would both become out/a.tif"),
        (["in", "-o", "in", "--overwrite"], "is an input"),
        (["in/a.png", "-o", "in/../in/a.png", "--overwrite"], "is an input"),
        (["in", "-o", "out.png"], "names a folder"),
        (["in", "-o", "in/a.png/out"], "not a folder"),
        ([""], "is empty"),
        (["in/one/b.png", "-o", ""], "is empty"),
        (["in/*.tif"], "no file matches"),
        (["in", "--format", "pdf"], "no .pdf files"),
        (["in", "--participant-label", "01"], "BIDS"),
    ],
)
def test_mistakes_are_found_before_any_work(tree, arguments, words):
    write_picture(tree / "a.jpg")
    before = contents(tree.parent)
    assert upscale(*arguments).refuses(words)
    assert contents(tree.parent) == before


def test_a_read_only_folder_is_refused(tree, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # root may write anywhere
    assert upscale("in", "-o", "out").refuses("read-only")


@pytest.mark.parametrize("arguments", [["in"], ["in", "-o", "in/out"], ["in/**/*.png"]])
def test_results_do_not_become_inputs(tree, arguments):
    upscale(*arguments)
    assert upscale(*arguments, "--json").statuses == ["skipped"] * 3


@pytest.mark.parametrize("arguments", [["--format", "tif"], ["-o", "out"]])
def test_results_beside_their_inputs_are_no_inputs_of_another_run(tree, arguments):
    upscale("in")
    inputs = [result["input"] for result in upscale("in", *arguments, "--json").results]
    assert inputs == ["in/a.png", "in/one/b.png", "in/two/b.png"]
    assert upscale("in/a_sr.png", "--json").statuses == ["done"]


def test_an_input_named_like_a_result_is_safe(tree):
    own = write_picture(tree / "a_sr.png").read_bytes()
    assert upscale("in", "--overwrite").refuses("a_sr.png is an input")
    assert (tree / "a_sr.png").read_bytes() == own


def test_one_file_leaves_only_its_result(tree):
    assert upscale("in/one/b.png").status == 0
    assert sorted(contents(tree / "one")) == ["b.png", "b_sr.png"]
    assert upscale("in/one/b.png").refuses("--overwrite")
    assert upscale("in/one/b.png", "--overwrite").status == 0


def test_a_forgotten_o_gets_a_hint(tree):
    assert upscale("in/one/b.png", "big.png").refuses("put -o before it")


def test_a_dry_run_estimates_and_writes_nothing(tree):
    upscale("in/a.png", "-o", "out/")
    before = contents(tree.parent)
    run = upscale("in", "-o", "out", "--dry-run", "--report", "--json")
    assert run.statuses == ["skipped", "planned", "planned"]
    assert run.results[1]["output_shape"] == [24, 32]
    assert run.results[1]["memory"] > 0
    assert "2 to do, 1 done already. About" in upscale("in", "-o", "out", "--dry-run").out
    assert contents(tree.parent) == before


def test_a_link_to_itself_fails_alone(tree):
    (tree / "loop.png").symlink_to("loop.png")
    assert upscale("in", "-o", "out").refuses("in/loop.png")
    assert len(visible(Path("out"))) == 3
