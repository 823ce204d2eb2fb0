from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.parity.trial import Trial

CHARTS = Path(__file__).parent / "charts"


@pytest.fixture
def trial_of(live_repo, clusters, simulated, helm, ns):
    """Starts a Trial of a chart, given by its name under charts/ or by its path."""
    with ExitStack() as stack:
        yield lambda chart, **settings: stack.enter_context(
            Trial(live_repo, clusters, helm, ns, CHARTS / chart, **settings)
        )
