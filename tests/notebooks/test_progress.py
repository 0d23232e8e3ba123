from jupyter_client.manager import run_kernel


def test_a_kernel_shows_a_moving_bar_and_a_bad_setting_without_a_traceback():
    shown = []
    with run_kernel(kernel_name="python3") as kernel:
        for code in ("import simlib; simlib.run(days=2000)", "simlib.run(dayz=3)"):
            kernel.execute_interactive(code, output_hook=lambda message: shown.append(message["content"]), timeout=300)
    pages = [content["data"]["text/html"] for content in shown if "data" in content]
    assert len({page for page in pages if 'max="2000"' in page}) > 1
    assert "Net worth" in pages[-1]
    assert [content["traceback"] for content in shown if "traceback" in content] == [
        ["InputError: dayz is not a setting. Did you mean days?"]
    ]
