import pytest

pytest.register_assert_rewrite("report.page.browser")
