"""A search says that it has not seen the files that still wait for a worker."""

from tests.faults.traffic import pictures
from tests.stack import Stack


def test_a_search_counts_the_files_that_are_still_being_added(tmp_path):
    with Stack(tmp_path) as stack, stack.client() as client:
        client.add("c", pictures("", range(4)).items())
        client.wait_until_idle("c")
        stack.stop("extract")
        job = client.add("c", pictures("more/", range(4, 7)).items(), wait=False)
        coverage = client.search("c", text="more", mode="words").coverage
        assert (coverage.images, coverage.of) == (4, 7)
        assert "still being added" in coverage.message

        stack.start("extract")
        client.wait(job)
        assert client.search("c", text="more", mode="words").coverage is None
