"""A stand-in for the HTTP layer of qiskit-ibm-runtime, with no noise and no network.

The service, back end, Sampler, job and the encoding of requests and results are the runtime's own.
"""

import json
from pathlib import Path

from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel, QuantumProgramResultModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/1:2::"
TOKEN = "not-a-key-5c1e"
DEVICE = "ibm_manila"
BILLED = 3


class Killed(BaseException):
    """Stops the code under test where it stands, as a signal would."""


class Api:
    """`faults` has an entry for each coming submission: (before or after, what to raise)."""

    _instance = CRN

    def __init__(self):
        self.jobs, self.faults = {}, []
        self.status, self.usage, self.hidden_for = "Completed", "complete", 0

    def list_backends(self, *_):
        return [{"name": DEVICE, "status": {"name": "online"}, "qubits": 5, "queue_length": 0}]

    def backend_configuration(self, backend_name):
        return self._stored(FakeManilaV2.conf_filename) | {"backend_name": backend_name}

    def backend_properties(self, name, **_):
        return self._stored(FakeManilaV2.props_filename)

    def backend_status(self, name):
        about = {"backend_name": name, "backend_version": "1.0.0", "pending_jobs": 0}
        return about | {"operational": True, "status_msg": "active"}

    def cloud_usage(self):
        return {}

    def program_run(self, **request):
        when, error = self.faults.pop(0) if self.faults else (None, None)
        if when == "before":
            raise error
        job_id = f"job{len(self.jobs)}"
        self.jobs[job_id] = request | {"state": {"status": self.status}}
        if when == "after":
            raise error
        return {"id": job_id, "backend": request["backend_name"]}

    def jobs_get(self, job_tags, **_):
        self.hidden_for -= 1
        ids = [key for key, job in self.jobs.items() if set(job_tags) <= set(job["job_tags"])]
        found = [self.job_get(job_id) for job_id in ids if self.hidden_for < 0]
        return {"jobs": found, "count": len(found)}

    def job_get(self, job_id, **_):
        if job_id not in self.jobs:
            raise RequestsApiError("Not found", 404)
        job = self.jobs[job_id]
        about = {"id": job_id, "backend": job["backend_name"], "state": job["state"]}
        return about | {"program": {"id": job["program_id"]}}

    def job_metadata(self, job_id):
        return {"usage": {"status": self.usage, "qpu_charge_time_seconds": BILLED}}

    def job_cancel(self, job_id):
        self.jobs[job_id]["state"] = {"status": "Cancelled"}

    def program(self, job_id):
        return quantum_program_from_2_0(ParamsModel.model_validate(self.jobs[job_id]["params"]))[0]

    def job_results(self, job_id):
        if self.jobs[job_id]["state"]["status"] != "Completed":
            return ""
        program, sent = self.program(job_id), self.jobs[job_id]["params"]["quantum_program"]
        pubs = [(item.circuit, item.circuit_arguments) for item in program.items]
        data = [
            {
                "results": {
                    name: CompressedTensorModel.from_numpy(bits.to_bool_array(order="little"))
                    for name, bits in result.data.items()
                },
                "metadata": {},
            }
            for result in SamplerV2(seed=1).run(pubs, shots=program.shots).result()
        ]
        echoed = {key: sent[key] for key in ("passthrough_data", "semantic_role")}
        model = QuantumProgramResultModel(data=data, metadata={"chunk_timing": []}, **echoed)
        return model.model_dump_json()

    def _stored(self, name):
        return json.loads(Path(FakeManilaV2.dirname, name).read_bytes())
