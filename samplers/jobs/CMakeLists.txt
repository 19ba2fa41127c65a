tessera_plugin(jobs SOURCES jobs.cpp job_cgroup.cpp usage.cpp LIBRARIES samplers_common)
