"""Queries made of the reader's own words. FUZZ_FACTOR=50 runs that much longer."""

import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matclip.api import MatclipError, one_thread_per_task

PIECES = (
    "iron lead Ti O N oxide dioxide hydroxide trihydrate nitrides halide sulfate perovskite (III) "
    "(viii) TiO2 cuso4.5h2o H0 Li-Fe-O (Ga,Al)N Fm-3m P6_3/mmc #225 sg spacegroup cubic only no "
    "-free and or , ; with gap density hull highest above below between < ≥ to 0 -1 3 1,000 1,5 "
    "1e999 999999999 .5 eV meV nm GPa g/cm3 ٣ ² § §0 ( ) [ ] - / * · . ' \" İ ı ſ ß \u212a \0 \n"
).split(" ")
JOINTS = [" "] * 8 + ["-", ""]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_words_give_a_result_or_a_named_error(small_library):
    reader = small_library.searchable.text_reader
    known = sorted(" ".join(words) for words in {*reader.phrases, *reader.markers})

    @settings(
        max_examples=400 * int(os.environ.get("FUZZ_FACTOR", 1)),
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(use_true_random=True), st.text(max_size=3))
    def check(random, noise):
        pools = random.choices([PIECES, known, [noise]], [12, 3, 1], k=random.randint(1, 8))
        text = "".join(random.choice(pool) + random.choice(JOINTS) for pool in pools)
        with suppress(MatclipError):
            result = small_library.search_text(text, top_k=1)
            assert len(result.matches) == min(result.total, 1)
            assert '"score":null' not in result.model_dump_json()

    with one_thread_per_task():
        assert small_library.search_text("gap above 5 eV * oxides").total == 1
        check()
