# qad's deployments, for a team with its own Prefect server and work pool:
#
#   QAD_WORK_POOL=my-pool QAD_FOLDER=/srv/qad \
#     prefect deploy --all --prefect-file deployments/prefect.yaml
#
# The workers import the flows from their own installation of qad, so no code is pulled.
name: qad
pull:
  # A worker starts each run in a temporary folder, where `runs/` would be deleted with it.
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $QAD_FOLDER }}"

definitions:
  pool: &pool
    name: "{{ $QAD_WORK_POOL }}"

deployments:
  - name: team
    entrypoint: qad_flows.flows.run
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.flows.sweep
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.flows.confirm_search
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.flows.discover
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.studies.kernels
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.studies.noise
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.studies.advantage
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.studies.eeg
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.studies.compression
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.studies.benchmark
    work_pool: *pool
  - name: team
    entrypoint: qad_agents.flow.agent
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.scoring.detect
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.scoring.score
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.scoring.fit
    work_pool: *pool
  - name: team
    entrypoint: qad_flows.scoring.simulate
    work_pool: *pool
