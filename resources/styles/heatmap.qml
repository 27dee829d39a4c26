<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" opacity="0.75" classificationMin="0" classificationMax="1">
      <rastershader>
        <colorrampshader colorRampType="INTERPOLATED" minimumValue="0" maximumValue="1">
          <item value="0" color="#420a68" alpha="0" label="0"/>
          <item value="0.25" color="#932667" alpha="170" label="0.25"/>
          <item value="0.5" color="#dd513a" alpha="255" label="0.5"/>
          <item value="0.75" color="#fca50a" alpha="255" label="0.75"/>
          <item value="1" color="#fcffa4" alpha="255" label="1"/>
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
    <rasterresampler zoomedInResampler="bilinear"/>
  </pipe>
</qgis>
