"""ZeroMQ sockets from pyzmq, worked through lines of JSON on stdin. Frames are written as Latin-1 text."""
import json
import os
import zmq

context = zmq.Context()
poller = zmq.Poller()
poller.register(0, zmq.POLLIN)
sockets = {}


def obey(command):
    name = command["socket"]
    if "open" in command:
        socket = sockets[name] = context.socket(getattr(zmq, command["open"]))
        socket.linger = 0
        socket.sndhwm = 0
        socket.reconnect_ivl = 20
        for option, value in command["options"].items():
            socket.set(getattr(zmq, option), value.encode() if isinstance(value, str) else value)
        for topic in command["topics"]:
            socket.subscribe(topic)
        (socket.bind if command["binds"] else socket.connect)(command["address"])
        if command["reads"]:
            poller.register(socket, zmq.POLLIN)
    elif "send" in command:
        sockets[name].send_multipart([frame.encode("latin-1") for frame in command["send"]])
    elif "read" in command:
        poller.register(sockets[name], zmq.POLLIN)
    else:
        poller.register(sockets[name], 0)
        sockets.pop(name).close()


pending = b""
while True:
    ready = dict(poller.poll())
    for name, socket in sockets.items():
        if socket in ready:
            frames = [frame.decode("latin-1") for frame in socket.recv_multipart()]
            print(json.dumps([name, frames]), flush=True)
    if 0 in ready:
        chunk = os.read(0, 1 << 20)
        if not chunk:
            break
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            obey(json.loads(line))
