from tflite_exporter.cli import run_as_process

run_as_process()
