"""The dashboard and the report, in a real Chromium."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.command import announced, finish, tool
from tests.support.relay import Relay
from tests.support.scripted_model import Reply, steps, use
from tests.support.staged import HOSTILE
from tests.support.toy import at, make_task

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """It must end with no script error, no refusal by its own policy, and no request to another host."""
    program = tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, faults = browser.new_page(viewport={"width": 1280, "height": 860}), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        page.on("request", lambda sent: urlsplit(sent.url).hostname in (None, "127.0.0.1") or faults.append(sent.url))
        yield page
        browser.close()
    assert faults == []


@pytest.fixture
def report(page, copied):
    page.goto((copied / "report.html").as_uri())
    expect(page.locator("#state")).to_have_text("Finished")
    return page


def champion(page):
    return page.locator("#champion .value")


def board(page, group):
    return page.get_by_label(f"The board of group {group}")


def test_the_merge_queue_shows_who_waits_and_how_far_the_verdict_is(page, waggle, model, tmp_path):
    task = make_task(tmp_path / "task", metric={"noisy": True})
    model.script = steps(
        use("write", path="solve.sh", content=f"sleep 0.2\n{at(7, 4)}"), use("submit", summary=HOSTILE, wait=True)
    )
    waggle("run", task, *model.flags, "--groups", 1, "--group-size", 1, "--target", 0, "--out", "run")
    progress = waggle.events("run", "progressed")[0]
    page.goto(f"{(tmp_path / 'run/report.html').as_uri()}#at={progress['seq']}")
    expect(page.locator("#under-way")).to_contain_text(f"Verdict on 1 change: {progress['pairs']} pair")
    expect(page.locator("#merge-queue li")).to_have_text(re.compile("g1-a1.*in a verdict"))
    expect(page.locator("#time")).to_contain_text("at most")
    page.get_by_role("button", name="End").click()
    expect(page.locator("#outcomes")).to_have_text("1 promoted")


def test_a_wide_fall_gets_a_log_scale_and_each_change_has_its_story(page, waggle, model, tmp_path):
    judge = {"judge/score.sh": 'echo "{\\"score\\": $(cat $WAGGLE_OUTPUT/answer)}"'}
    answer = "echo {} > $WAGGLE_OUTPUT/answer\n".format
    task = make_task(tmp_path / "task", judge | {"workspace/solve.sh": answer(147000)}, metric={"goal": "minimize"})
    script = steps(
        use("write", path="solve.sh", content=answer(1155)),
        use("submit", summary="Vectorize the loop", wait=True),
        use("write", path="solve.sh", content=answer(1000), then="evaluate"),
        use("write", path="solve.sh", content=answer(905)),
        use("submit", summary=HOSTILE, wait=True),
        None,
        use("retire", note="done"),
    )

    def answer_with_a_finding(request):
        first = waggle.events("run", "submitted")[0]["snapshot"] if request.turn == 5 else ""
        return use("post", kind="finding", text=f"Most of it came from {first[:8]}") if first else script(request)

    model.script = answer_with_a_finding
    waggle("run", task, *model.flags, "--groups", 1, "--group-size", 1, "--out", "run")
    page.goto((tmp_path / "run/report.html").as_uri())
    expect(page.locator("#scale")).to_be_visible()
    latest, first = (page.locator("#changes li").nth(number) for number in (0, 1))
    expect(first).to_have_text(re.compile(r"Vectorize the loop\+99.2%.*g1-a1Diff"))
    expect(latest).to_contain_text(HOSTILE.partition("[red]")[0])
    expect(page.locator("#family")).to_contain_text("Vectorize the loop")
    named = waggle.events("run", "submitted")[0]["snapshot"][:8]
    expect(board(page, 1).locator(".finding button")).to_have_text(named)
    latest.get_by_text("Diff").click()
    expect(page.locator(".diff .removed")).to_contain_text("1155")
    expect(page.locator(".diff .added")).to_contain_text("905")


def test_a_time_is_drawn_as_a_speed_up_and_written_with_its_unit(page, waggle, model, tmp_path):
    timed = {"name": "seconds", "goal": "minimize", "source": "wall_time"}
    files, judge = {"workspace/solve.sh": "sleep 0.1; echo 1\n"}, {"command": None, "same_output": True}
    task = make_task(tmp_path / "task", files, metric=timed, judge=judge, run={"profile": False})
    edit = use("write", path="solve.sh", content="echo 1\n", then="evaluate")
    model.script = steps(edit, use("submit", summary="Do not sleep", wait=True), use("retire", note="done"))
    waggle("run", task, *model.flags, "--groups", 1, "--group-size", 1, "--trim-time", 0, "--out", "run")
    page.goto((tmp_path / "run/report.html").as_uri())
    expect(page.locator("#chart-title")).to_have_text("Speed-up over the baseline")
    expect(page.locator("#chart")).to_have_attribute("aria-label", re.compile(r"1 step .*: 1\.00×, [\d.,]+×"))
    expect(page.locator("#champion")).to_contain_text(re.compile(r"Speed-up, sealed[\d.,]+×[\d.]+ m?s → [\d.]+ [mµ]?s"))
    expect(board(page, 1).locator(".evaluation")).to_contain_text(re.compile(r"dev time [\d.]+ [mµ]?s"))
    expect(page.locator("#result td").nth(1)).to_have_text(re.compile(r"[\d.]+ m?s"))


def test_the_ideas_are_listed_with_who_has_each_at_any_moment(page, waggle, model, tmp_path):
    ideas = [
        {"idea": "Go east", "place": "solve.sh:X", "gain_percent": 30},
        {"idea": HOSTILE, "place": HOSTILE, "gain_percent": 5},
    ]

    def script(request):
        if not request.agent:
            return use("propose", ideas=ideas)
        if "Go east" not in request.text.rpartition("Yours to try now")[2][:80] or request.turn:
            return use("retire", note="done")
        return Reply([("write", {"path": "solve.sh", "content": at(7, 1)}), ("submit", {"summary": "East"})])

    model.script = script
    task = make_task(tmp_path / "task", run={"profile": "echo 'climb (solve.sh:1) 60'"})
    waggle("run", task, *model.flags, "--groups", 2, "--group-size", 1, "--trim-time", 0, "--out", "run")
    submitted, rows = waggle.events("run", "submitted")[0], page.locator("#ideas li")
    page.goto((tmp_path / "run/report.html").as_uri())
    east = rows.filter(has_text="Go east")
    expect(east).to_contain_text(re.compile(f"solve.sh:X · may gain 30%.*{submitted['author']}promoted"))
    expect(rows.filter(has_text=HOSTILE.partition("[red]")[0])).to_have_count(1)
    assert page.locator("#ideas :is(img, script)").count() == 0
    read = waggle.events("run", "reading_ended")[0]["seq"]
    for moment, status in (submitted["seq"], "queued"), (submitted["seq"] - 1, "taken"), (read, "open"):
        page.locator("#position").fill(str(moment))
        expect(east.locator(".status")).to_have_text(status)
    page.locator("#position").fill(str(read - 1))
    expect(page.locator("#ideas-card")).to_be_hidden()


def test_a_live_run_gains_on_screen_can_be_wound_back_and_is_seen_to_end(page, staged):
    page.goto(staged.url)
    expect(page.locator("#state")).to_have_text("Live")
    expect(champion(page)).to_have_text("-45")
    expect(page.locator(".agents li").first).to_contain_text("asking the model")
    expect(page.locator("#spent")).to_contain_text("$0.00")

    staged.climb()
    expect(champion(page)).to_have_text("0")
    expect(page.locator("#champion")).to_contain_text("+100.0% over the baseline")
    expect(board(page, 2).locator(".promotion")).to_contain_text("Relayed from group 1")

    promotion = staged.waggle.events("run", "promoted")[0]["seq"]
    page.locator("#position").fill(str(promotion - 1))
    expect(champion(page)).to_have_text("-45")
    expect(page.locator("#state")).to_have_text("Replay")
    expect(page).to_have_url(re.compile(f"#at={promotion - 1}$"))
    page.reload()
    expect(champion(page)).to_have_text("-45")
    page.locator("#position").press("ArrowRight")
    expect(champion(page)).to_have_text("0")

    page.get_by_role("button", name="Live").click()
    page.locator("#family .reigns button").click()
    expect(page.locator(".diff .added").first).to_contain_text("X=7")
    page.keyboard.press("Escape")

    summary = staged.finish()
    expect(page.locator("#state")).to_have_text("Finished")
    expect(page.locator("#moment")).to_contain_text(f"event {summary['events']} of {summary['events']}")
    expect(page.locator("#result")).to_contain_text("sealed")
    expect(page.locator("#notices")).not_to_contain_text("connection")


def test_the_report_opens_from_disk_with_a_snapshots_diff_verdict_and_transcript(report):
    expect(champion(report)).to_have_text("0")
    expect(report.locator("#scale")).to_be_hidden()
    report.locator("#family .reigns button").press("Enter")
    inspector = report.get_by_role("dialog")
    expect(inspector.locator(".diff .removed").first).to_contain_text("X=1")
    expect(inspector.locator(".diff .added").first).to_contain_text("X=7")
    expect(inspector).to_contain_text("Verdict: better")
    expect(inspector.locator(".turn")).to_have_count(3)
    inspector.get_by_text("Turn 1").click()
    expect(inspector.locator(".turn").first).to_contain_text("Go east.")
    report.keyboard.press("Escape")
    expect(inspector).to_be_hidden()
    expect(report.locator("#family .reigns button")).to_be_focused()


def test_hostile_text_is_only_text_on_the_boards_in_diffs_and_in_transcripts(report):
    markup = HOSTILE.partition("[red]")[0]
    for place in (board(report, 1), board(report, 2), report.locator(".direction").last):
        expect(place).to_contain_text(markup)
    report.locator("#family .reigns button").click()
    report.get_by_text("Turn 1").click()
    for place in (report.locator(".diff"), report.locator(".turn").first):
        expect(place).to_contain_text(markup)
    assert report.locator("main img, dialog img, body script").count() == 0
    assert report.evaluate("window.hacked") is None


def test_play_goes_from_the_start_to_the_end_and_pause_holds_the_place(report):
    report.get_by_role("button", name="Play").click()
    expect(report.locator("#state")).to_have_text("Replay")
    report.get_by_role("button", name="Pause").click()
    expect(report).to_have_url(re.compile(r"#at=\d+$"))
    expect(report.locator("#result")).to_be_hidden()
    report.locator("#speed").select_option("100")
    report.get_by_role("button", name="Play").click()
    expect(report.locator("#state")).to_have_text("Finished")


def test_the_boards_can_be_filtered_and_searched(report):
    report.locator("#filter").select_option("verified")
    expect(board(report, 1).locator(".grade")).to_have_text(["verified"])
    report.locator("#filter").select_option("all")
    report.locator("#search").fill("ONERROR [red]")
    expect(board(report, 1).locator(".entry strong")).to_have_text(["dead end"])
    report.locator("#search").fill("(no such words")
    expect(board(report, 1)).to_have_text("No entry matches.")


def test_the_cost_on_the_page_is_that_of_the_log(report, waggle, copied):
    bills = waggle.events(copied, "grant_settled")
    expect(report.locator("#spending tr", has_text="Agents' turns")).to_contain_text(
        f"${sum(b['usd'] for b in bills):.4f}"
    )
    first = [bill for bill in bills if bill["author"] == "g1-a1"]
    expect(report.locator("#spending tr", has_text="Group 1").locator("td").nth(1)).to_have_text(str(len(first)))


@pytest.mark.parametrize("width", [400, 1280])
def test_every_moment_and_every_axis_can_be_drawn_and_fits_the_screen(report, width):
    report.set_viewport_size({"width": width, "height": 800})
    widest = report.evaluate("""async () => {
        let widest = 0;
        for (let at = 1; at <= document.getElementById("position").max; at++) {
            location.hash = `at=${at}&axis=${["time", "evaluations", "dollars"][at % 3]}`;
            while (document.getElementById("position").valueAsNumber !== at) await new Promise(requestAnimationFrame);
            widest = Math.max(widest, document.documentElement.scrollWidth);
        }
        return widest;
    }""")
    assert widest == width


def test_a_report_without_transcripts_says_so(page, waggle, copied):
    waggle("report", copied, "--no-transcripts")
    page.goto((copied / "report.html").as_uri() + "#agent=g1-a1")
    expect(page.get_by_role("dialog")).to_contain_text("This report leaves that out")


def test_the_page_reconnects_by_itself_and_misses_nothing(page, staged):
    with Relay(urlsplit(staged.url).port) as relay:
        page.goto(staged.url.replace(f":{relay.target}/", f":{relay.port}/"))
        expect(page.locator("#state")).to_have_text("Live")
        relay.cut()
        expect(page.locator("#notices")).to_contain_text("The connection is lost")
        staged.climb()
        expect(champion(page)).to_have_text("-45")
        relay.mend()
        expect(champion(page)).to_have_text("0")
        expect(board(page, 1).locator(".entry strong")).to_have_text(["promotion", "evaluation", "dead end"])
        staged.finish()
        expect(page.locator("#state")).to_have_text("Finished")


@pytest.mark.parametrize(("tail", "notice"), [(b'{"type":"pos', "No process is writing"), (b"rubbish\n", "line 21 of")])
def test_replay_web_shows_a_run_that_was_killed_or_damaged_as_far_as_it_goes(page, waggle, copied, tail, notice):
    log = copied / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:20]) + tail)
    server = waggle.start("replay", copied, "--web")
    page.goto(announced(server, "Dashboard"))
    expect(page.locator("#state")).to_have_text("Unfinished")
    expect(page.locator("#notices")).to_contain_text(notice)
    expect(champion(page)).to_have_text("-45")
    server.terminate()
    finish(server)


def test_the_lead_and_a_review_are_shown_as_text(page, waggle, model, tmp_path):
    climb = steps(use("write", path="solve.sh", content=at(7, 4)), use("submit", summary="top"))

    def script(request):
        if "You review" in request.text:
            return use("answer", findings=[{"priority": "P0", "confidence": 1, "path": HOSTILE, "text": HOSTILE}])
        opening = use("answer", assessment=HOSTILE, directions=[{"group": 1, "direction": "Go north."}])
        return climb(request) if request.agent else opening

    model.script = script
    flags = "--groups", 1, "--group-size", 1, "--target", 0, "--lead-model", "openai:lead", "--out", "run"
    waggle("run", make_task(tmp_path / "task"), *model.flags, *flags)
    waggle("review", "run", *model.flags, status=1)
    page.goto((tmp_path / "run/report.html").as_uri())
    expect(page.locator("p.direction")).to_have_text("Go north.")
    expect(page.locator("#review")).to_contain_text("Do not ship it")
    for card in ("#lead", "#review"):
        expect(page.locator(card)).to_contain_text(HOSTILE[:20])
        assert page.locator(f"{card} :is(img, script)").count() == 0
