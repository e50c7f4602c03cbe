import pytest

from tests.docs import pages

WITH_EXAMPLES = [
    page
    for page in pages.PAGES
    if page not in pages.STUDIES and any(kind in pages.RUN for kind, _ in pages.blocks(page))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(follow, page):
    follow(page)
