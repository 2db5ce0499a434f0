"""Records TensorFlow's outputs for the tables in operators/. Run it with TensorFlow: make_operators.py [TABLE...]"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.operator_cases import FOLDER, load_table, storable, table_names


def run_in_tensorflow(case):
    net, outputs = case.build()
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(net.graph_def.SerializeToString()), name="")
        return session.run(outputs, {f"{name}:0": array for name, array in net.feeds.items()})


def record(table):
    """Returns a line for each case that TensorFlow rejects."""
    arrays, rejected = {}, []
    for key, case in load_table(table).items():
        try:
            arrays |= {f"{key}.{index}": storable(array) for index, array in enumerate(run_in_tensorflow(case))}
        except (tf.errors.OpError, ValueError) as error:
            rejected.append(f"{table}/{key}: {' '.join(getattr(error, 'message', str(error)).split())[:300]}")
    np.savez_compressed(FOLDER / f"{table}.npz", **arrays)
    return rejected


if __name__ == "__main__":
    sys.exit("\n".join(line for table in sys.argv[1:] or table_names() for line in record(table)) or None)
