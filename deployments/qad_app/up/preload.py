"""What the fork server loads once for all flow runs. Nothing here may start a thread."""

import gc

from qad_core.pipeline.identity import engine_digest
from qad_core.startup import collect_seldom, preload

collect_seldom()
preload(
    *("qad_app.cli", "qad_app.up.runner", "prefect.flow_engine", "prefect.task_engine"),
    *("qad_core.report.picture", "sklearn.svm", "prefect.utilities.visualization"),
)
engine_digest()  # Of the code that was loaded, whatever is installed later.
gc.freeze()  # The collector would otherwise copy every page that it visits.
