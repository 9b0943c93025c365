// Keeps the page up to date, searches as the user types, and adds keys for moving around.

import { morph } from "./morph.js";

const MOST_LOG_CHARACTERS = 500_000;
const search = document.getElementById("search");
const filtersHere = search.form.hasAttribute("data-as-you-type");
let socket;

function connect() {
  socket = new WebSocket(`ws://${location.host}${location.pathname}${location.search}`);
  socket.onopen = () => {
    showStopped(false);
    document.getElementById("log")?.replaceChildren(); // The server starts the log again.
    socket.send(location.search); // The user may have typed meanwhile.
  };
  socket.onmessage = ({ data }) => {
    const { page, log } = JSON.parse(data);
    if (page) {
      const fresh = new DOMParser().parseFromString(page, "text/html");
      document.title = fresh.title;
      morph(document.body, fresh.body);
    }
    if (log) addToLog(log);
  };
  socket.onclose = () => {
    // The socket also closes when the user follows a link, which is no cause for alarm.
    setTimeout(() => {
      connect();
      socket.onerror = () => showStopped(true);
    }, 1000);
  };
}

function showStopped(stopped) {
  document.getElementById("stopped").hidden = !stopped;
  document.documentElement.classList.toggle("stopped", stopped);
}

function addToLog(lines) {
  const log = document.getElementById("log");
  if (!log) return;
  const selection = getSelection();
  const selecting = !selection.isCollapsed && log.contains(selection.anchorNode);
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  // Each batch is a block of its own, so that the browser need not lay out the earlier ones again.
  log.appendChild(document.createElement("div")).textContent = lines;
  let size = log.textContent.length;
  while (size > MOST_LOG_CHARACTERS && log.children.length > 1) {
    size -= log.firstChild.textContent.length;
    log.firstChild.remove();
  }
  if (atEnd && !selecting) log.scrollTop = log.scrollHeight;
}

function filter() {
  const query = `?${new URLSearchParams(new FormData(search.form))}`;
  history.replaceState(null, "", query);
  if (socket.readyState === WebSocket.OPEN) socket.send(query);
}

function moveAmongJobs(step) {
  const links = [...document.querySelectorAll("a[data-row]")];
  const index = links.indexOf(document.activeElement);
  links[index < 0 ? 0 : index + step]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target === search;
  if (typing && event.key === "ArrowDown") moveAmongJobs(1);
  else if (!typing && event.key === "/") search.focus(), search.select();
  else if (!typing && (event.key === "j" || event.key === "k")) moveAmongJobs(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});
if (filtersHere) {
  search.addEventListener("input", filter);
  search.form.addEventListener("submit", (event) => event.preventDefault());
}
connect();
if (filtersHere && search.value !== search.defaultValue) filter(); // It was typed before this script ran.
