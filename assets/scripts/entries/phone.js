// The entry point of a student's page in Live.
import { on } from "../bind.js";
import { connect } from "../live/connect.js";

const phone = document.querySelector(".phone");
const chat = phone.querySelector(".chat");
let written = "";
const ask = connect(phone, "/live/phone", ({ answer }) => {
  if (answer !== written) chat.scrollTop = chat.scrollHeight;
  written = answer;
});
on(phone, "click", "button", ({ value }) => ask(value));
