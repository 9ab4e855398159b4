// The entry point of the served app.
import { wireAddress } from "../connection/address.js";
import { App, reportHeight } from "../app.js";
import { wireReconnection } from "../connection/reconnect.js";
import { openSession } from "../connection/session.js";
import { openSocket } from "../connection/socket.js";
import { wireShare } from "../sharing/share.js";

const panelItem = document.querySelector("[data-session]")?.dataset.session;
const servedBackend = panelItem ? openSession(JSON.parse(panelItem)) : openSocket();
const served = new App(document.querySelector(".batchlab"), servedBackend, document);
reportHeight(served.root);
wireShare(served);
wireReconnection(served, servedBackend);
wireAddress(served);
