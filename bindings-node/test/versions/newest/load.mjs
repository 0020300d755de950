// Imports a package as this folder has it installed.

export const load = (specifier) => import(specifier);
