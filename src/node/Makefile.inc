noinst_LTLIBRARIES += libbraid_node.la

libbraid_node_la_SOURCES = \
    src/node/channel.c \
    src/node/channel.h \
    src/node/ledger.c \
    src/node/ledger.h \
    src/node/limits.c \
    src/node/limits.h \
    src/node/mailbox.h \
    src/node/request.c \
    src/node/request.h \
    src/node/segment.c \
    src/node/segment.h \
    src/node/socket.c \
    src/node/socket.h \
    src/node/watch.c \
    src/node/watch.h
