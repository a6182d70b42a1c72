// The graph needs only scatter traces. This build of Plotly is a quarter of the size of Streamlit's.
export { default } from "plotly.js-basic-dist-min";
