"""Who measured what the experiments reproduce."""

DDIO = "Farshin, Roozbeh, Maguire and Kostić, ATC 2020"
IAT = "Yuan et al., ISCA 2021"
THESIS = "Eberhardt, UPC 2026"
SDCP = "Han, Yu and Baek"
CMU = "Kim, Boucher, Lim, Andersen and Kaminsky"
