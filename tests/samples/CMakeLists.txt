opdock_add_pytest(samples test_samples.py)
