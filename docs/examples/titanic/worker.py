"""Serves "upper", through restarts of the manager: python3 worker.py [ADDRESS]"""

import sys

import zmq

READY, REQUEST, REPLY, HEARTBEAT, DISCONNECT = b"\1", b"\2", b"\3", b"\4", b"\5"

socket = zmq.Context().socket(zmq.DEALER)
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")


def say(*frames):
    socket.send_multipart([b"", b"MDPW01", *frames])


say(READY, b"upper")
while True:
    command, *frames = socket.recv_multipart()[2:] if socket.poll(2500) else [HEARTBEAT]
    if command == REQUEST:
        address, _, text = frames
        say(REPLY, address, b"", text.decode().upper().encode())
    elif command == HEARTBEAT:
        say(HEARTBEAT)
    elif command == DISCONNECT:
        # A manager that has restarted does not know us.
        say(READY, b"upper")
