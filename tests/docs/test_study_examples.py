import pytest

from tests.docs import pages


@pytest.mark.parametrize("page", pages.STUDIES)
def test_the_examples_run(follow, page):
    follow(page)
