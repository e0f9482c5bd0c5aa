"""Spreads training over devices and machines, with `tf.distribute`.

The chief alone prepares the model and runs the training loop. So it decides
every size and every stop, and no two workers can drift apart. At each step it
sends out its weights, and gets back the sum of the replicas' gradients.

Only `cluster` imports without TensorFlow.
"""
