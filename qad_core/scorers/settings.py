"""The scorers' own settings, which a quantum kernel, its twins and the baselines share."""

from pydantic import BaseModel, ConfigDict, Field

# Of the training rows that every row is compared with. A search can look among more.
LANDMARKS = 2000
MOST_LANDMARKS = 10_000  # Their kernel matrix, which scoring keeps in memory, is then 0.8 GB.
MOST_ANOMALIES = 2_000  # that a model learns from
CANDIDATES = 8  # that a search finds for a row. They fill one vector register.


class ScoringSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    nu: float = Field(
        default=0.1, ge=1e-6, lt=1, description="Share of training rows outside the SVM."
    )
    clusters: int = Field(
        default=4, ge=1, strict=True, description="Centres of qkmeans and qkmedians."
    )
    components: int = Field(
        default=10, ge=1, strict=True, description="Components that kpca keeps."
    )
    noise: float = Field(default=0.1, gt=0, description="Noise variance of gp.")
    neighbours: int = Field(default=5, ge=1, strict=True, description="Neighbours of knn.")
    svm_c: float = Field(default=1.0, gt=0, le=1e6, description="The penalty C of svm and rbf_svm.")
    bottleneck: int | None = Field(
        default=None, ge=1, strict=True, description="Qubits that qae keeps; null is half."
    )
    layers: int = Field(
        default=3, ge=1, le=64, strict=True, description="Entangling layers of qae."
    )
    landmarks: int | None = Field(
        default=None,
        ge=2,
        le=MOST_LANDMARKS,
        strict=True,
        description="The most training rows that the detector, or a kept method, compares with. "
        "By default the detector searches all of them, and a kept method takes 2,000.",
    )
