"""Submits a durable request, and waits for its reply: python3 client.py TEXT [ADDRESS]"""

import sys
import time

import zmq

text = sys.argv[1]
address = sys.argv[2] if len(sys.argv) > 2 else "tcp://127.0.0.1:5555"
context = zmq.Context()


def ask(service, *frames):
    """Asks until the manager answers, on a new socket each time."""
    while True:
        with context.socket(zmq.REQ) as socket:
            socket.linger = 0
            socket.connect(address)
            socket.send_multipart([b"MDPC01", service, *frames])
            if socket.poll(2500):
                status, *answer = socket.recv_multipart()[2:]
                if status not in (b"200", b"300"):
                    sys.exit(f"{service.decode()} answered {status.decode()} {b' '.join(answer).decode()}")
                return answer if status == b"200" else None


[request_id] = ask(b"titanic.request", b"upper", text.encode())
while (reply := ask(b"titanic.reply", request_id)) is None:
    time.sleep(0.1)
print(reply[0].decode())
ask(b"titanic.close", request_id)
