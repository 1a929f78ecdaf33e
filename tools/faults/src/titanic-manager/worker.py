"""An ordinary DigitalPy worker. It prints each id that it is given, and drops a few messages without a word."""
import random
import sys
import zmq

dispatch, pull, seed = sys.argv[1:]
random.seed(seed)
context = zmq.Context()
work, results = context.socket(zmq.PULL), context.socket(zmq.PUSH)
results.connect(pull)
work.connect(dispatch)

while True:
    flow, _, _, _, _, request_id, body = work.recv().split(b"~", 6)
    print(request_id.decode(), flush=True)
    if random.random() >= 0.002:
        results.send(b"%s~~~~done~%s~%s" % (flow, request_id, body))
