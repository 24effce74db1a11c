from tests.helpers import result


def test_the_benchmark_measures_both_sides(bluffbox):
    only = "--only=q_learning,random_2x2,random_rounds,cfr_plus,solve"
    bluffbox("benchmark", only, "--quick", "--repeats=1", "--noscaling", "--out=a")
    for work in result("a")["works"]:
        assert work["peers"] and all(
            side["median"] > 0 for side in (work["ours"], *work["peers"].values())
        )
