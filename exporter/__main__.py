import sys

from tflite_exporter.cli import main

sys.exit(main())
