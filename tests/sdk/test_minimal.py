"""samples/minimal."""


def test_it_is_under_100_lines(source_dir):
    files = (source_dir / "samples" / "minimal").glob("*.*")
    assert 0 < sum(len(file.read_text("utf-8").splitlines()) for file in files) < 100


def test_it_passes_the_kit_with_memory_alone(build_sample, installed):
    result = installed("conform", "--plugin", build_sample("minimal") / "opdock-minimal.so")
    assert "verdict: level memory\n" in result.stdout


def test_the_demo_model_runs_on_it_through_the_host(build_sample, run_demo_model):
    explanation = run_demo_model("minimal", build_sample("minimal"))
    assert "routes: 0 kernel, 0 adapted, 0 decomposition, 7 host" in explanation
