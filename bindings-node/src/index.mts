// `import` and `require` share one copy of the classes, and of the state that outlives a server.

export * from "./index.js";
