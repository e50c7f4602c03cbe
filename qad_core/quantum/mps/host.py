def host_engines(p,d): return {}
