"""`solver=llm` against a server of the tests' own."""

import itertools
import os
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.helpers import (
    FIGURE_1,
    ROOT,
    finish,
    read_json,
    read_lines,
    spawn,
    wait_for,
    write_lines,
)
from tests.llm.chat_server import DROP, ChatServer, completion, failure, right_answer

KEY = "sk-a-secret-key"


@pytest.fixture
def server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def settings(server):
    return [
        "solver=llm",
        f"solver.base_url={server.url}",
        "solver.model=tiny",
        "solver.concurrency=1",
        "data.test_length=20",
        "data.test_density=0.2",
        "data.test_size=3",
        "logger=csv",
    ]


@pytest.fixture
def ask(openlm, server):
    folders = itertools.count()

    def run(*overrides):
        folder = Path(f"run{next(folders)}")
        result = openlm("evaluate", *settings(server), f"hydra.run.dir={folder}", *overrides)
        if (folder / "metrics.json").exists():
            result.metrics = read_json(folder / "metrics.json")
            result.predictions = read_lines(folder / "predictions.jsonl")
        return result

    return run


def test_every_shape_of_reply_has_its_share(ask, server):
    server.script = [
        None,
        lambda request: completion(
            right_answer(request), reasoning_content="unsatisfiable", tokens=0
        ),
        lambda request: completion([{"type": "text", "text": right_answer(request)}]),
        completion("Operations:" + " NOP" * 20),
        lambda request: completion(None, "length", reasoning=right_answer(request)),
        completion("Let me think", tokens=8192),
        lambda request: completion("", reasoning_content=right_answer(request)),
        completion("Operations: XOR"),
        completion(None, refusal="No."),
        completion("No solution exists."),
    ]
    result = ask("data.test_size=10").ok()
    kinds = ["attempt"] * 4 + ["length"] * 2 + ["format"] * 2 + ["refusal", "unsatisfiable_claim"]
    assert [line["kind"] for line in result.predictions] == kinds
    assert [line["status"] for line in result.predictions[2:5]] == ["solved", "wrong", "gave_up"]
    assert result.predictions[0]["usage"] == {"completion_tokens": 5}
    expected = {
        "exact_accuracy": 0.3,
        "completion_rate": 0.4,
        "failure/length": 0.2,
        "failure/format": 0.2,
        "failure/refusal": 0.1,
        "failure/unsatisfiable_claim": 0.1,
        "transport_errors": 0,
    }
    assert {name: result.metrics[f"test/{name}"] for name in expected} == expected
    assert [set(request) for request in server.requests] == [
        {"model", "messages", "max_tokens"}
    ] * 10
    assert server.requests[0]["max_tokens"] == 8192


def test_with_no_attempt_there_is_no_checkpoint_accuracy(ask, server):
    write_lines("in.jsonl", FIGURE_1, {"bits": "0", "target": 1, "checkpoints": []})
    server.script = [completion("I cannot do that."), completion("It is unsatisfiable.")]
    metrics = ask("data.test_path=in.jsonl").ok().metrics
    assert (metrics["test/checkpoint_accuracy"], metrics["test/unsatisfiable"]) == (None, 1)
    assert (metrics["test/failure/refusal"], metrics["test/failure/unsatisfiable_claim"]) == (1, 0)


def test_passing_faults_are_retried(ask, server):
    slow_down = 429, {"error": {"message": "rate"}}, {"Retry-After": "1"}
    server.script = [slow_down, None, failure(500), None, DROP]
    assert ask().ok().metrics["test/exact_accuracy"] == 1
    assert len(server.requests) == 6
    assert server.times[1] - server.times[0] >= 1


@pytest.mark.parametrize("fault", ["500", "429", "drop", "time-out", "html", "no choices"])
def test_a_transport_error_is_not_scored_and_is_asked_again(ask, server, fault):
    faults = {
        "500": failure(500),
        "429": failure(429),
        "drop": DROP,
        "time-out": lambda request: server.closing.wait(30) and DROP,
        "html": (200, "<html>a proxy's page</html>", {}),
        "no choices": (200, {"choices": []}, {}),
    }
    server.script = [None, faults[fault]]
    result = ask("solver.retries=0", "solver.timeout=3")
    result.refused("1 transport errors")
    assert (result.metrics["test/transport_errors"], result.metrics["test/exact_accuracy"]) == (
        1,
        1,
    )
    assert ask().ok().metrics["test/transport_errors"] == 0
    assert server.requests[3:] == server.requests[1:2]


def test_an_address_where_nothing_listens(ask):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        result = ask(f"solver.base_url={url}", "solver.retries=0", "data.test_size=50")
    result.refused("50 transport errors", "refused")
    assert result.metrics["test/exact_accuracy"] is None
    assert "not asked" in result.predictions[-1]["reason"]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (failure(401, f"Incorrect key {KEY}"), "key is wrong"),
        (failure(404, "no such model"), "solver.model"),
        (failure(429, "pay up", "insufficient_quota"), "quota"),
        (failure(400, "Use 'max_completion_tokens' instead"), "solver.token_field"),
    ],
)
def test_a_lasting_fault_stops_at_once_and_leaks_no_key(ask, server, monkeypatch, response, cause):
    monkeypatch.setenv("MY_KEY", KEY)
    server.script = [completion(f"Your key is {KEY}"), response]
    result = ask("solver.api_key_env=MY_KEY", "logger=wandb")
    result.refused(cause)
    assert [headers["Authorization"] for headers in server.headers] == [f"Bearer {KEY}"] * 2
    assert len(list(Path("outputs/llm_cache").iterdir())) == 1
    assert KEY not in result.err
    assert not [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_a_key_is_sent_only_when_it_is_named(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask().ok()
    assert KEY not in str(server.headers[0])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("solver.base_url=null", "no default endpoint"),
        ("solver.base_url=127.0.0.1:1", "must be an address"),
        (f"solver.base_url=http://me:{KEY}@127.0.0.1:1/v1", "no login"),
        ("solver.api_key_env=UNSET_VARIABLE", "UNSET_VARIABLE"),
        (f"solver.api_key_env={KEY}", "variable's name"),
        (f"+solver.api_key={KEY}", "api_key_env"),
        ("+solver.extra_body.stream=true", "stream"),
        ("solver.template=absent.txt", "absent.txt"),
    ],
)
def test_bad_settings_are_refused_before_any_request(ask, server, override, message):
    ask(override).refused(message)
    assert not server.requests
    assert not [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_a_reply_is_reused_only_for_the_same_question(ask, server):
    write_lines("in.jsonl", FIGURE_1, FIGURE_1)
    Path("mine.txt").write_text("Solve:\n{task}")

    def requests(*overrides):
        before = len(server.requests)
        ask("data.test_path=in.jsonl", *overrides).ok()
        return len(server.requests) - before

    assert [requests(), requests(), requests("solver.concurrency=4", "solver.timeout=9")] == [
        2,
        0,
        0,
    ]
    for change in (
        "solver.model=other",
        "solver.max_tokens=99",
        "solver.token_field=max_completion_tokens",
        "solver.temperature=0",
        "solver.template=mine.txt",
        "+solver.extra_body.reasoning_effort=low",
        f"solver.base_url={server.url}/other",
        "seed=1",
    ):
        assert requests(change) == 2, change
    for file in Path("outputs/llm_cache").iterdir():
        file.write_text('{"cont')
    assert requests() == 2


def test_a_server_that_ignores_the_limit_is_pointed_out(ask, server):
    server.script = [lambda request: completion(right_answer(request), tokens=9000)]
    result = ask().ok()
    assert "solver.token_field" in result.err
    assert result.metrics["test/replies_over_token_limit"] == 1


def test_concurrency_is_used_and_bounded(ask, server):
    together, active, peak = threading.Barrier(3, timeout=30), [], []

    def wait_for_the_others(request):
        active.append(1)
        peak.append(len(active))
        together.wait()
        active.pop()

    server.script = [wait_for_the_others] * 9
    ask("solver.concurrency=3", "data.test_size=9", "solver.retries=0").ok()
    assert max(peak) == 3


def test_an_interrupted_run_asks_only_for_the_rest(ask, server, tmp_path):
    server.script = [None, None, lambda request: server.closing.wait(300) and DROP]
    process = spawn(tmp_path, ROOT / "evaluate.py", *settings(server))
    wait_for(lambda: len(server.requests) == 3, process)
    process.terminate()
    assert finish(process, tmp_path, timeout=60).code == 143
    assert ask().ok().metrics["test/exact_accuracy"] == 1
    assert server.requests[3:] == server.requests[2:3]


@pytest.mark.parametrize(
    ("preset", "model"), [("gpt_oss_20b", "gpt-oss-20b"), ("deepseek_r1", "DeepSeek-R1")]
)
def test_presets_name_the_papers_models_and_no_endpoint(openlm, server, preset, model):
    openlm("evaluate", f"solver={preset}").refused("no default endpoint")
    openlm(
        "evaluate", f"solver={preset}", f"solver.base_url={server.url}", *settings(server)[4:]
    ).ok()
    assert server.requests[0]["model"].endswith(model)


def test_a_report_sets_models_beside_the_policy(openlm, server):
    lengths = ["-m", "data.test_length=8,16", "data.test_size=2", "logger=csv"]
    models = [*settings(server)[:2], "solver.model=org/a,org/b"]
    openlm("evaluate", *lengths, *models, "hydra.sweep.dir=all/llm").ok()
    openlm("evaluate", *lengths, "ckpt_path=bundled", "hydra.sweep.dir=all/policy").ok()
    assert "failure/refusal" in openlm("report", "all").ok().out
    page = Path("all/report.html").read_text()
    for title in ("replies of org/a", "replies of org/b"):
        assert f'alt="{title}"' in page
    assert "At every test length, exact accuracy is 100.0%" in page
    assert ">solver</button>" in page
    assert ">solver.model" not in page


@pytest.mark.skipif("TRANSFORMERS_CLI" not in os.environ, reason="opt-in: see docs/llm.md")
def test_a_real_model_behind_transformers_serve(openlm):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    process = subprocess.Popen(
        [os.environ["TRANSFORMERS_CLI"], "serve", "--host=127.0.0.1", f"--port={port}"]
    )
    try:
        wait_for(listening, process)
        model = ["solver.model=HuggingFaceTB/SmolLM2-135M-Instruct", "solver.max_tokens=64"]
        size = ["data.test_length=4", "data.test_size=4", "solver.concurrency=1", "logger=csv"]
        url = f"solver.base_url=http://127.0.0.1:{port}/v1"
        openlm("evaluate", "solver=llm", url, *model, *size, "hydra.run.dir=run").ok()
    finally:
        process.terminate()
        process.wait()
    metrics = read_json("run/metrics.json")
    failures = sum(value for name, value in metrics.items() if "failure/" in name)
    assert metrics["test/completion_rate"] + failures == pytest.approx(1)
    assert metrics["test/mean_completion_tokens"] > 0


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "overloaded", "code": 502}},
        {"error": "overloaded"},
        {"choices": [{"error": {"code": "503"}}]},
    ],
)
def test_an_error_inside_a_200_is_retried(ask, server, body):
    server.script = [(200, body, {"retry-after-ms": "1"})]
    assert ask().ok().metrics["test/exact_accuracy"] == 1
    assert len(server.requests) == 4


def test_one_rejected_prompt_does_not_sink_the_rest(ask, server):
    server.script = [None, failure(400, "flagged", "invalid_prompt")]
    result = ask().ok()
    assert [line["kind"] for line in result.predictions] == ["attempt", "rejected", "attempt"]
    assert (result.metrics["test/rejected_prompts"], result.metrics["test/exact_accuracy"]) == (
        1,
        1,
    )
    server.script = [failure(400, "flagged", "invalid_prompt")] * 3
    ask("solver.model=other").refused("every request")


def test_a_limit_past_the_context_length_gets_the_right_hint(ask, server):
    said = "'max_tokens' or 'max_completion_tokens' is too large: the context length is 4096"
    server.script = [failure(400, said)] * 3
    result = ask()
    result.refused("lower solver.max_tokens")
    assert "token_field" not in result.err


def test_a_long_retry_after_stops_the_run_and_says_how_long(ask, server):
    server.script = [(429, {"error": {"message": "rate"}}, {"Retry-After": "180"})]
    ask().refused("180 seconds")
    assert len(server.requests) == 1


def test_nothing_meant_for_openai_reaches_another_server(ask, server, monkeypatch):
    for name in ("ORG_ID", "PROJECT_ID", "API_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
    ask().ok()
    assert not [headers for headers in server.headers if "private" in str(headers)]


def test_a_prompt_that_the_server_cut_is_pointed_out_for_saved_replies_too(ask, server):
    status, body, headers = completion("Operations: XOR")
    server.script = [(status, body | {"usage": {"prompt_tokens": 256}}, headers)]
    for _ in range(2):
        assert "probably cut" in ask("data.test_length=2048", "data.test_size=1").ok().err
    assert len(server.requests) == 1


def test_replies_with_nothing_but_reasoning_are_warned_of(ask, server):
    server.script = [
        lambda request: completion("", reasoning_content=right_answer(request)),
        completion(None, "length", reasoning="Let me think"),
    ]
    assert "1 replies have text only in their reasoning" in " ".join(ask().ok().err.split())
