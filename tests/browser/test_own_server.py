"""An engineer's own model, and a real run beside its simulation."""

import json

from playwright.sync_api import expect

from tests.browser.driving import download, query_of, settled, type_into, upload, visit
from tests.browser.test_accessibility import violations
from tests.core.presentation.test_own_server import recording
from tests.made_up_benchmarks import summary

CONFIG = {
    "model_type": "llama",
    "_name_or_path": "made/up-<b>60B",
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 68,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 32000,
    "max_position_embeddings": 4096,
}


def upload_config(page, config):
    file = {"name": "config.json", "mimeType": "text/plain", "buffer": json.dumps(config).encode()}
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload model").click()
    chooser.value.set_files(file)


def test_a_config_is_told_how_to_fit_and_outlasts_a_reload_and_an_export(new_page, app):
    page = visit(new_page(), app.url)
    page.get_by_role("button", name="More").click()
    upload_config(page, CONFIG | {"num_local_experts": 8})
    expect(page.get_by_role("alert")).to_contain_text("experts")
    upload(page, "config.json", json.dumps(CONFIG).encode())  # In place of a trace.
    expect(page.get_by_role("alert")).to_contain_text("try 2 GPUs")
    type_into(page, "gpus", "2")
    page.get_by_label("Model", exact=True).select_option("config.json")
    expect(page).to_have_url(app.url + "?gpus=2&model=config.json")
    page.reload()
    expect(page.locator(".brief")).to_contain_text("up-<b>60B on 2 × A100")
    file = download(settled(page), "HTML file")
    saved = visit(new_page(), file.rename(file.with_suffix(".html")).as_uri())
    expect(saved.locator(".brief")).to_contain_text("up-<b>60B")


def test_a_real_run_is_fitted_and_handed_on(page, app):
    upload(visit(page, app.url), "run.csv", recording(overhead_ms=8).encode())
    page.get_by_role("button", name="Show the real run").click()
    expect(page.get_by_role("img", name="What happened")).to_be_visible()
    page.get_by_role("button", name="Fit the timing").click()
    expect(page.locator(".fitted")).to_contain_text("Fitted: overhead_ms=")
    errors = settled(page).locator(".errors td:last-child").all_inner_texts()
    assert max(float(error[1:-1]) for error in errors) < 3
    assert violations(page) == []
    page.get_by_role("button", name="What if").click()
    expect(page.locator(".compare")).to_be_visible()
    assert {"overhead_ms", "timing", "engine"} <= query_of(page).keys()


def test_several_summaries_are_fitted_and_a_second_server_starts_afresh(page, app):
    def choose(*clients, **stated):
        data = {n: json.dumps(summary(n, **stated)).encode() for n in clients}
        files = [{"name": f"{n}.json", "mimeType": "text/plain", "buffer": data[n]} for n in data]
        page.locator("#trace").set_input_files(files)
        expect(page.locator("h1")).to_contain_text(f"of {len(clients)} runs")

    visit(page, app.url)
    choose(8, 1, 4)
    page.get_by_role("button", name="Fit the timing").click()
    expect(page.locator(".fitted")).to_contain_text("predicted from the others")
    assert violations(settled(page)) == []
    page.reload()
    expect(page.locator(".errors tbody tr")).to_have_count(3)
    expect(page.get_by_role("img", name="Time for each token")).to_be_visible()
    choose(1, 2, model_id="Qwen/Qwen3-32B")
    expect(page.locator(".errors")).to_contain_text("model=qwen3-32b")
    expect(page).to_have_url(app.url + "?measured=1")
    page.get_by_role("link", name="Explore").click()
    page.get_by_role("button", name="Show the real run").click()
    expect(page.locator(".errors tbody tr")).to_have_count(2)


def test_faulty_times_are_told_as_the_command_tells_them(page, app):
    faulty = b"prompt_tokens,output_tokens,ttft_ms,latency_ms\n9,3,5,2\n"
    upload(visit(page, app.url), "run.csv", faulty)
    expect(page.locator(".notice.trace")).to_contain_text("before the request's first token")
    expect(page.get_by_role("button", name="Show the real run")).to_be_hidden()
